# @package _global_
steps: 1500000
validate_every: 0.1
agent:
  envs: 128
  rollout: 8
  updates: 2
  replay: 200000
  double: false
  target_rate: 0.1
  epsilon: { start: 0.0 }
  learning_rate: 0.003
  huber: 100.0 # a few wafers bring most of the value, and a robust loss would ignore them
  # When to stop depends on hundreds of probes to come. At equal probes, the next few are what count.
  discount: ${pick:${env.objective},{net_value:0.997,catch_rate:0.5}}
  n_step: ${pick:${env.objective},{net_value:8,catch_rate:1}}
  reward_scale: ${pick:${env.objective},{net_value:0.2,catch_rate:1.0}}
  munchausen: ${pick:${env.objective},{net_value:0.8,catch_rate:0.5}}
  temperature: { start: 0.1, end: "${pick:${env.objective},{net_value:0.1,catch_rate:0.02}}" }
network:
  hidden: [64]
  layer_norm: true
