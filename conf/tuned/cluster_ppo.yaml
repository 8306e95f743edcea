# @package _global_
validate_every: 0.2
hardware:
  threads: 1 # validation plays a dozen lanes, on which more threads only wait for each other
agent:
  envs: 256
  rollout: 32
  entropy: { start: 0.003, end: 0.003, over: 1.0 }
  learning_rate: 0.001
