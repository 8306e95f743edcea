# @package _global_
# Small, cautious steps from the imitated formula. With the usual ones, the policy soon starves wide jobs.
steps: 600000
validate_every: 0.2
hardware:
  threads: 1 # validation plays a dozen lanes, on which more threads only wait for each other
agent:
  n_step: 12
  epsilon: { start: 0.0, end: 0.0, over: 0.2 }
  temperature: { start: 0.2, end: 0.2, over: 1.0 }
  munchausen: 0.7
  learning_rate: 0.001
