defaults:
  - quiet_hydra
  - _self_

policy: ??? # a run folder, a policy file or runs:/ID
out: null # a folder for results.json
env: {} # changes to the policy's own env.* settings; env.data=FILE scores all of that file
