# @package _global_
steps: 350000
agent:
  entropy: { start: 0.01 }
  discount: 0.999
  gae_lambda: 0.98
network:
  normalise: true
