# @package _global_
steps: 2000000
validate_every: 0.2
hardware:
  threads: 1 # validation plays a dozen lanes, on which more threads only wait for each other
agent:
  discount: 1.0 # any discount would reward putting the cost off
  learning_rate: 0.001
  learning_rate_decay: 1.0
