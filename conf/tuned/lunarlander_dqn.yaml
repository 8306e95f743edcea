# @package _global_
steps: 250000
agent:
  n_step: 8
  discount: 0.995
  target_rate: 0.05
  dueling: soft_maximum
  epsilon: { start: 0.5, end: 0.0, over: 0.1 }
  temperature: { start: 0.1, end: 0.01 }
  reward_scale: 0.1
network:
  layer_norm: false
