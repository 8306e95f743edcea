# @package _global_
# A masked, recurrent DQN on lots of wafers, under a curriculum that changes only the environment.
defaults:
  - override /agent: dqn
  - override /env: inspection

env:
  lot_size: 3
  random_prices: true
network:
  gru: 64
