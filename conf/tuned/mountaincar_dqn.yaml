# @package _global_
steps: 400000
agent:
  envs: 64
  batch: 256
  replay: 200000
  n_step: 4
  double: false
  target_rate: 0.1
  repeat: { start: 0.97, over: 0.6 }
  temperature: 0.02
  reward_scale: 0.3
