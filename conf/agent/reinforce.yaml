_target_: allot.agents.reinforce.Reinforce
envs: 64 # episodes in a batch, which gives one update
samples: 8 # episodes of each instance; they are each other's baseline
rollout: 10000 # the most steps of an episode that are played; a longer one is cut short and not reported
discount: 0.99
entropy: { start: 0.01, end: 0.0, over: 1.0 } # the weight of the entropy bonus; `over` is a share of training
learning_rate: 0.001
learning_rate_decay: 0.0 # the share of it that is gone at the end
max_gradient_norm: 1.0
