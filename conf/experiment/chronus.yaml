# @package _global_
# The Chronus log of Philly jobs with deadlines. Give the file as env.data=FILE; docs/data.md says where to get it.
env:
  columns:
    deadline: expect_time_list
  gpus:
    count: 16
  episode_jobs: 64
  time_unit: minutes
  deadline_kind: relative
