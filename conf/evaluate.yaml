defaults:
  - quiet_hydra
  - _self_

policy: null # a run folder, a policy file or runs:/ID; without one, env=NAME tunes and compares that problem's rules
seed: null # of that tuning; null is 0
out: null # a folder for results.json and report.html; null is a new one under runs/
search: null # episodes to try for each instance that is known in advance, for the policy and for each rule
exact: null # seconds of an exact solver for each small scheduling scenario, to show the gap to the optimum
env: {} # changes to the policy's own env.* settings; env.data=FILE scores what the policy has not seen of that file
include_seen: false # true scores all of the file, also what the policy was trained on

tracking:
  enabled: true # false keeps everything in the folder, and saves the seconds that MLflow takes to load
  experiment: evaluations # in MLflow
  patience_seconds: 60 # how long the command waits for MLflow
