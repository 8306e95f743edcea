# @package _global_
steps: 200000
agent:
  batch: 256
  n_step: 5
  double: false
  target_rate: 0.1
  repeat: { start: 0.8 }
  temperature: 0.02
  reward_scale: 0.3
