# @package _global_
# Land a craft. It needs Box2D; docs/gymnasium.md says how to install it. Each agent's settings are in tuned/.
defaults:
  - override /env: gym

env:
  id: LunarLander-v3
  validation_instances: 20
