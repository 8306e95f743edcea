_target_: allot.agents.ppo.PPO
envs: 512 # stepped together
rollout: 16 # steps of each environment in an iteration
epochs: 2
batch: 1024 # steps in an update
discount: 0.99
gae_lambda: 0.8
clip: 0.2
entropy: { start: 0.02, end: 0.0, over: 1.0 } # its weight; `over` is a share of training
value_weight: 0.5
learning_rate: 0.003
learning_rate_decay: 1.0 # the share of it that is gone at the end
max_gradient_norm: 0.5
