# @package _global_
# inspection_gru with the traditional settings, for comparison. The agent's are in tuned/.
defaults:
  - override /agent: dqn
  - override /curriculum: fixed
  - override /env: inspection

steps: 200000
checkpoint_every: 25000
keep_checkpoints: 3
env:
  lot_size: 3
  random_prices: true
  tile: 1
curriculum:
  level: easy
  randomised: 0.7
network:
  gru: 64
