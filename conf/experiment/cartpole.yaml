# @package _global_
# Balance a pole. Each agent's settings are in tuned/.
defaults:
  - override /env: gym

env:
  id: CartPole-v1
