defaults:
  - quiet_hydra
  - _self_

runs: ??? # run folders, folders that hold runs, patterns with * or runs:/ID, with commas between them
out: null # a folder for the report, the tables and the figures; null is a new one under runs/
