# @package _global_
# Swing up a double pendulum. What each agent needs is in acrobot/.
defaults:
  - _self_
  - optional acrobot: ${agent}
  - override /env: gym

env:
  id: Acrobot-v1
  validation_instances: 50
network:
  normalise: true
