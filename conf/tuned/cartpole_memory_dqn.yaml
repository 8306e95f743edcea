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
