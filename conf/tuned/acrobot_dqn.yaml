# @package _global_
steps: 300000
agent:
  batch: 256
  n_step: 5
  double: false
  target_rate: 0.1
  epsilon: { start: 0.5, end: 0.0, over: 0.3 }
  repeat: 0.8
  temperature: 0.02
  reward_scale: 0.3
