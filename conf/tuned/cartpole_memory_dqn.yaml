# @package _global_
steps: 500000
agent:
  envs: 64
  rollout: 4
  updates: 1
  batch: 1024
  sequence: 16
  n_step: 12
  target_rate: 0.2
  learning_rate: 0.005
