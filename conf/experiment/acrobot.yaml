# @package _global_
# Swing up a double pendulum. Each agent's settings are in tuned/.
defaults:
  - override /env: gym

env:
  id: Acrobot-v1
  validation_instances: 50
network:
  normalise: true
