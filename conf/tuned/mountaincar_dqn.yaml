# @package _global_
steps: 400000
agent:
  envs: 64
  n_step: 8
  double: false
  epsilon: { start: 0.1, end: 0.001, over: 0.4 }
  repeat: 0.97 # only long pushes reach the goal by chance
  temperature: 0.02
  reward_scale: 0.3
  huber: 10.0
