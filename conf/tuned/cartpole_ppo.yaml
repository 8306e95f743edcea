# @package _global_
steps: 60000
agent:
  entropy: { start: 0.01 }
