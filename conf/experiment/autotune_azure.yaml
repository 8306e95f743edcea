# @package _global_
# An hour of Azure's code-model requests, in bursts. Give the file as env.data=FILE; docs/autotune.md says where to get it.
defaults:
  - override /agent: ppo
  - override /env: autotune

env:
  step_seconds: 1.0
  episode_steps: 240
  target_seconds: 10.0
  timeout_seconds: 4.0
  batch_seconds: 0.4
  item_seconds: 0.4
  start_seconds: 5.0
  worker_cost: 0.1
  knobs:
    batch: [1, 2, 4, 8, 16]
    wait: [0, 0.25, 0.5, 1]
  start: { batch: 4, wait: 0.25, workers: 4 }
curriculum:
  randomised: 0.8
