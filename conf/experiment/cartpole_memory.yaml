# @package _global_
# Balance a pole without seeing velocities. Each agent's settings are in tuned/.
defaults:
  - override /env: gym

env:
  id: CartPole-v1
  keep: [0, 2] # position and angle
network:
  gru: 32
  hidden: [32]
  normalise: true
  separate_value: false
