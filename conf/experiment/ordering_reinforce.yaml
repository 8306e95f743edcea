# @package _global_
# One policy for roadmaps of any size, by REINFORCE.
defaults:
  - override /agent: reinforce
  - override /env: ordering
