# @package _global_
steps: 100000
agent:
  n_step: 12
