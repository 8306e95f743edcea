# @package _global_
# Alibaba's 2023 log of GPU pods. Give the file as env.data=FILE; docs/data.md says where to get it.
env:
  gpus:
    count: 3
  episode_jobs: 32
  deadline_factor: 2 # the log has no deadlines
  max_run_hours: 24 # longer pods are services, not jobs
steps: 1000000
