# @package _global_
steps: 500000
validate_every: 0.25
env:
  validation_instances: 200
  test_instances: 500
agent:
  envs: 32
  rollout: 16
  learning_rate_decay: 1.0 # where moves can slip, a constant step size never lets the values settle
