# @package _global_
steps: 2000000
network:
  hidden: [64, 64]
  normalise: true
agent:
  envs: 256
  discount: 0.95
  gae_lambda: 0.8
  epochs: 2
  entropy: { start: 0.02 }
