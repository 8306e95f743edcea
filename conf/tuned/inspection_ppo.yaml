# @package _global_
steps: 2000000
validate_every: 0.1
agent:
  envs: 128
  rollout: 32
  discount: ${pick:${env.objective},{net_value:0.995,catch_rate:0.5}}
  gae_lambda: 0.9
  entropy: { start: 0.02 }
network:
  hidden: [64]
