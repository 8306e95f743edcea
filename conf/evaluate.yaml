defaults:
  - quiet_hydra
  - _self_

policy: ??? # a run folder, a policy file or runs:/ID
out: null # a folder for results.json and report.html; null is a new one under runs/
env: {} # changes to the policy's own env.* settings; env.data=FILE scores all of that file

tracking:
  enabled: true # false keeps everything in the folder, and saves the seconds that MLflow takes to load
  experiment: evaluations # in MLflow
  patience_seconds: 60 # how long the command waits for MLflow
