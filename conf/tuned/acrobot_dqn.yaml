# @package _global_
steps: 450000
env:
  validation_instances: 100
agent:
  envs: 64
  batch: 256
  n_step: 6
  epsilon: { start: 0.5, end: 0.02, over: 0.15 }
  repeat: 0.7
  temperature: 0.1
  munchausen: 0.9
