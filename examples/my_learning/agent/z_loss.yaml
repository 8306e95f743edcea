defaults: [ppo, _self_]

_target_: z_loss.ZLossPPO
z_weight: 0.001
