# @package _global_
# Rock a car out of a valley. Each agent's settings are in tuned/.
defaults:
  - override /env: gym

env:
  id: MountainCar-v0
  validation_instances: 50
network:
  normalise: true
