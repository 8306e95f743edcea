# @package _global_
# Gymnasium environments are slow to step, so each step is used more often than on Allot's own problems.
steps: 150000
validate_every: 0.1
agent:
  envs: 32
  rollout: 2
  updates: 2
  batch: 128
  replay: 100000
  learn_from: 1000
  n_step: 4
  double: false
  dueling: mean
  target_rate: 0.1
  epsilon: { start: 1.0, end: 0.05, over: 0.25 }
  temperature: { start: 0.05, end: 0.05 }
  reward_scale: 0.3
  learning_rate: 0.002
  max_gradient_norm: 10.0
network:
  hidden: [128, 128]
  layer_norm: true
