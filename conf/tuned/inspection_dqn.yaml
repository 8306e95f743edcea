# @package _global_
steps: 1500000
validate_every: 0.1
agent:
  envs: 128
  rollout: 8
  updates: 2
  discount: 0.9
  n_step: 3
  double: false
  target_rate: 0.1
  epsilon: { start: 0.0 }
  temperature: { start: 0.1, end: 0.02 }
network:
  hidden: [64]
