# @package _global_
steps: 18000000
agent:
  envs: 4096
