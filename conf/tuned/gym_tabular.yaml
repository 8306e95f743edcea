# @package _global_
steps: 300000
validate_every: 0.1
env:
  validation_instances: 200
agent:
  envs: 32
  rollout: 16
