# @package _global_
steps: 3000000
agent:
  envs: 256
  epochs: 2
  discount: 0.93
  gae_lambda: 0.8
  entropy: { start: 0.02 }
network:
  hidden: [64, 64]
  normalise: true
