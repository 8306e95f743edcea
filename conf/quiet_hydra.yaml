# Allot makes its own folders and output, and only once the settings are known to be right.
defaults:
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

hydra:
  output_subdir: null
  run:
    dir: .
  sweep:
    dir: runs/${now:%Y-%m-%d_%H-%M-%S}_multirun # a sweep of `allot train` names its own
    subdir: .
