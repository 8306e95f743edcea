# @package _global_
steps: 2000000
network:
  hidden: [64, 64]
  normalise: true
agent:
  envs: 256
  discount: 0.95
  n_step: 3
  huber: 10.0
  epsilon: { start: 0.2 }
  temperature: { start: 0.1, end: 0.02 }
  learning_rate: 0.002
