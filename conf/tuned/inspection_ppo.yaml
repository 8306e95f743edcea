# @package _global_
steps: 2000000
validate_every: 0.1
agent:
  envs: 128
  rollout: 32
  discount: 0.95
  gae_lambda: 0.8
  entropy: { start: 0.02 }
network:
  hidden: [64]
