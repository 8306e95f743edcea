# @package _global_
steps: 500000
env:
  validation_instances: 100
agent:
  envs: 64
  batch: 256
  n_step: 8
  dueling: soft_maximum
  epsilon: { start: 0.5, end: 0.0, over: 0.1 }
  repeat: 0.8
  temperature: { start: 0.25, end: 0.1 }
  munchausen: 0.9
  learning_rate: 0.003
