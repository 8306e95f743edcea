# @package _global_
steps: 400000
agent:
  entropy: { start: 0.01 }
  envs: 128
  rollout: 32
  batch: 1024
  learning_rate: 0.005
