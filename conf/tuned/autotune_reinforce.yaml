# @package _global_
agent:
  envs: 16
  samples: 4
  discount: 0.9
  learning_rate: 0.005
network:
  hidden: [64, 64]
  normalise: true
