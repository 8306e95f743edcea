# @package _global_
# Land a craft. It needs Box2D: pip install '.[box2d]'. What each agent needs is in lunarlander/.
defaults:
  - _self_
  - optional lunarlander: ${agent}
  - override /env: gym

env:
  id: LunarLander-v3
  validation_instances: 20
