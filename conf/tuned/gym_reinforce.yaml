# @package _global_
steps: 600000
validate_every: 0.1
agent:
  envs: 16
  rollout: 2000
  samples: 4
  learning_rate: 0.005
network:
  hidden: [64]
  activation: tanh
