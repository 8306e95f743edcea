# @package _global_
steps: 400000
agent:
  envs: 128
  rollout: 32
  batch: 1024
  learning_rate: 0.005
