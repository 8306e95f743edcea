defaults:
  - quiet_hydra
  - _self_

run: ??? # a run folder
