# @package _global_
# Balance a pole. What each agent needs is in cartpole/.
defaults:
  - _self_
  - optional cartpole: ${agent}
  - override /env: gym

env:
  id: CartPole-v1
