# @package _global_
steps: 2000000
agent:
  discount: 1.0 # holding adds steps, so any discount would reward putting the cost off
  learning_rate: 0.003
  learning_rate_decay: 1.0
