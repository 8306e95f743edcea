# @package _global_
# A table for all three tasks, under the adaptive curriculum.
defaults:
  - override /agent: tabular
  - override /env: strategy

agent:
  learning_rate_decay: 1.0 # rewards are noisy, and a constant step size never lets the values settle
