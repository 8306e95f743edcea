defaults:
  - quiet_hydra
  - _self_
  - network: auto
  - agent: dqn
  - curriculum: phases
  - hardware: auto
  - env: scheduling
  - optional tuned: ${env}_${agent} # what this agent needs on this problem
  - experiment: none
  - optional tuned@_global_: ${experiment}_${agent} # and in this experiment

seed: 0 # of the weights and the training instances; validation and test instances are fixed
steps: 1000000 # decisions, summed over all environments
schedule_steps: ${steps} # schedules and shares refer to this; it stays when a resume raises `steps`
max_seconds: null # of training; stops early, and the run can be resumed
run_dir: null # null is a new folder under runs/; with -m, it is the sweep's folder
resume: null # a run folder to continue
start_from: null # a policy whose weights a new run starts with
validate_every: 0.05 # a count of steps or, below 1, a share of training
checkpoint_every: 0.125 # likewise
keep_checkpoints: 3 # the latest step checkpoints that stay

tracking:
  enabled: true # false keeps everything in the run folder, for `allot sync`
  experiment: ${env.name} # in MLflow
  patience_seconds: 60 # how long the end of a run waits for MLflow
