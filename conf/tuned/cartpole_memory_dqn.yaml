# @package _global_
steps: 600000
validate_every: 0.05
agent:
  envs: 64
  rollout: 4
  updates: 1
  batch: 1024
  sequence: 16
  n_step: 8
  target_rate: 0.2
  learning_rate: 0.005
  double: true
  dueling: soft_maximum
  epsilon: { start: 0.5, end: 0.0, over: 0.1 }
  temperature: { start: 0.1, end: 0.01 }
  reward_scale: 0.1
network:
  layer_norm: false
