_target_: allot.agents.ppo.PPO
envs: 512 # stepped together
rollout: 16 # steps of each environment in an iteration
epochs: 1
batch: 512 # steps in an update
discount: 0.995
gae_lambda: 0.95
clip: 0.2
# A schedule goes from `start` to `end` over a share of training. A plain number is a constant.
entropy: { start: 0.04, end: 0.0, over: 1.0 } # the weight of the entropy bonus
value_weight: 2.0
learning_rate: 0.003
learning_rate_decay: 1.0 # the share of it that is gone at the end
max_gradient_norm: 0.5
