defaults:
  - override /network@_global_.network: table

_target_: allot.agents.tabular.Tabular
envs: 1024 # stepped together
rollout: 9 # steps of each environment between updates
discount: 0.95
learning_rate: 0.2 # the step size
learning_rate_decay: 0.0 # the share of it that is gone at the end
epsilon: { start: 1.0, end: 0.05, over: 1.0 } # the chance of a random action; `over` is a share of training
