# @package _global_
steps: 400000
agent:
  envs: 64
  batch: 256
  n_step: 5
  dueling: soft_maximum
  epsilon: { start: 0.1, end: 0.001, over: 0.3 }
  repeat: 0.97 # only long pushes reach the goal by chance
  temperature: 0.1
  munchausen: 0.9
  huber: 10.0
  learning_rate: 0.003
