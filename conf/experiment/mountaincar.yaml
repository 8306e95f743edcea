# @package _global_
# Rock a car out of a valley. What each agent needs is in mountaincar/.
defaults:
  - _self_
  - optional mountaincar: ${agent}
  - override /env: gym

env:
  id: MountainCar-v0
  validation_instances: 50
network:
  normalise: true
