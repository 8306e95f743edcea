# @package _global_
# Gymnasium environments are slow to step, so each step is used more often than on Allot's own problems.
steps: 250000
validate_every: 0.1
agent:
  envs: 32
  rollout: 64
  epochs: 4
  batch: 256
  discount: 0.99
  entropy: { start: 0.02 }
  value_weight: 0.5
  learning_rate: 0.002
network:
  hidden: [64, 64]
  activation: tanh
  separate_value: true
