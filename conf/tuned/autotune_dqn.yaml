# @package _global_
steps: 2000000
agent:
  envs: 256
  discount: 0.9
  n_step: 3
  dueling: mean
  huber: 10.0
  reward_scale: 2.0
  epsilon: { start: 0.2 }
  temperature: { start: 0.1, end: 0.02 }
  learning_rate: 0.002
network:
  hidden: [64, 64]
  normalise: true
