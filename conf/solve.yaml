defaults:
  - quiet_hydra
  - _self_

policy: null # a run or evaluation folder, a policy file or runs:/ID; without one, env=NAME plans with its best rule
rule: null # a rule's name, or policy; null follows the recommendation
input: ??? # the file to plan
out: plan.csv # null writes no plan
log: null # a CSV file for the action, reward and events of every step
search: null # episodes to try for each instance that is known in advance; 6000 take about a second on 20 jobs
env: {} # changes to the policy's own env.* settings
