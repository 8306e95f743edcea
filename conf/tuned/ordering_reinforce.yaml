# @package _global_
steps: 1500000
validate_every: 0.1
agent:
  envs: 128
  discount: 1.0 # the one reward is for the whole ordering, however many picks it takes
  entropy: { start: 0.02 }
  learning_rate: 0.005
  learning_rate_decay: 1.0
network:
  hidden: [64]
