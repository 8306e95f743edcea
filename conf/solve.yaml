defaults:
  - quiet_hydra
  - _self_

policy: ??? # a run folder, a policy file or runs:/ID
input: ??? # the file to plan
out: plan.csv # null writes no plan
log: null # a CSV file for the action, reward and events of every step
env: {} # changes to the policy's own env.* settings
