# @package _global_
# Alibaba's image-generation requests. Give the file as env.data=FILE; docs/autotune.md says where to get it.
defaults:
  - override /agent: ppo
  - override /env: autotune

env:
  load: 20.0 # the file's own load keeps less than one worker busy
  spread_seconds: 300.0
curriculum:
  randomised: 0.8
