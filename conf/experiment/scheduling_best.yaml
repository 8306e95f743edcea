# @package _global_
# The best scheduling policy that ten minutes on two cores give. It trains on the level that it is judged on.
defaults:
  - override /agent: ppo
  - override /curriculum: fixed

steps: 12000000
agent:
  envs: 1024
  batch: 1024
  discount: 1.0
network:
  hidden: [128, 128]
  candidate_width: 48
