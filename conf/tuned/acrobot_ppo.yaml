# @package _global_
steps: 300000
agent:
  entropy: { start: 0.005 }
