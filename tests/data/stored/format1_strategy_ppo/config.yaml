format_version: 1
seed: 0
steps: 128
schedule_steps: 128
max_seconds: null
start_from: null
validate_every: 128
checkpoint_every: 9999
keep_checkpoints: 3
tracking:
  enabled: false
  experiment: strategy
  patience_seconds: 60
network:
  hidden:
  - 8
  candidate_width: 32
  activation: relu
  layer_norm: false
  gru: 0
  conv: null
  separate_value: false
  normalise: false
agent:
  _target_: allot.agents.ppo.PPO
  envs: 2
  rollout: 8
  epochs: 1
  batch: 512
  discount: 0.995
  gae_lambda: 0.95
  clip: 0.2
  entropy:
    start: 0.04
    end: 0.0
    over: 1.0
  value_weight: 2.0
  learning_rate: 0.003
  learning_rate_decay: 1.0
  max_gradient_norm: 0.5
curriculum:
  _target_: allot.curricula.adaptive.Adaptive
  stages:
    early:
      until: 0.4
      weights:
      - 35
      - 40
      - 25
    middle:
      until: 0.8
      weights:
      - 20
      - 60
      - 20
    late:
      until: 1.0
      weights:
      - 10
      - 75
      - 15
  boost:
  - 1.0
  - 1.2
  - 1.0
  gain: 1.25
  target_score: 0.65
  start_score: 0.5
  rate: 0.1
  randomised: 0.0
hardware:
  device: auto
  threads: 1
env:
  name: strategy
  level: null
  without: []
  validation_instances: 4
  test_instances: 4
overrides:
- steps=128
- agent.envs=2
- agent.rollout=8
- env.validation_instances=4
- env.test_instances=4
- validate_every=128
- checkpoint_every=9999
- hardware.threads=1
- env=strategy
- agent=ppo
- network.hidden=[8]
- run_dir='format1_strategy_ppo'
- tracking.enabled=false
choices:
  experiment: null
  env: strategy
  hardware: auto
  curriculum: adaptive
  agent: ppo
  network: auto
  tuned@_global_: None_ppo
  tuned: strategy_ppo
data_hash: null
