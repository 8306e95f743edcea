# @package _global_
agent:
  envs: 1
  rollout: 4
  updates: 1
  batch: 32
  replay: 200000
  learn_from: 2000
  discount: 0.99
  n_step: 1
  epsilon: { start: 0.15, end: 0.10, over: 0.5 }
  temperature: 0.0
  munchausen: 0.0
  target_rate: 0.005
  learning_rate: 7e-5
  learning_rate_decay: 0.0
