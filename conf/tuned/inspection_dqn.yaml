# @package _global_
steps: 1500000
validate_every: 0.1
agent:
  envs: 128
  rollout: 8
  updates: 2
  double: false
  target_rate: 0.1
  epsilon: { start: 0.0 }
  # When to stop depends on hundreds of probes to come. At equal probes, the next few are what count.
  discount: ${pick:${env.objective},{net_value:0.995,catch_rate:0.5}}
  n_step: ${pick:${env.objective},{net_value:12,catch_rate:1}}
  reward_scale: ${pick:${env.objective},{net_value:0.2,catch_rate:1.0}}
  huber: 100.0 # a few wafers bring most of the value, and a robust loss would ignore them
  temperature: { start: 0.05, end: 0.01 }
network:
  hidden: [64]
