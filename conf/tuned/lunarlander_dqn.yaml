# @package _global_
steps: 250000
agent:
  n_step: 8
  discount: 0.995
  double: false
