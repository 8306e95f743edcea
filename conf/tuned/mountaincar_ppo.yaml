# @package _global_
steps: 400000
agent:
  gae_lambda: 0.98
  entropy: 0.0
