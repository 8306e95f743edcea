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
  experiment: autotune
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
  normalise: true
agent:
  _target_: allot.agents.ppo.PPO
  envs: 2
  rollout: 8
  epochs: 2
  batch: 512
  discount: 0.93
  gae_lambda: 0.8
  clip: 0.2
  entropy:
    start: 0.02
    end: 0.0
    over: 1.0
  value_weight: 2.0
  learning_rate: 0.003
  learning_rate_decay: 1.0
  max_gradient_norm: 0.5
curriculum:
  _target_: allot.curricula.curriculum.Fixed
  level: null
  randomised: 0.0
hardware:
  device: auto
  threads: 1
env:
  name: autotune
  data: null
  level: null
  rate: 0.3
  step_seconds: 60.0
  episode_steps: 20
  validation_instances: 4
  test_instances: 4
  target_seconds: 120.0
  timeout_seconds: 40.0
  batch_seconds: 10.0
  item_seconds: 20.0
  start_seconds: 120.0
  worker_cost: 0.015
  knobs:
    batch:
    - 1
    - 2
    - 3
    - 4
    - 6
    wait:
    - 0
    - 5
    - 15
    - 30
    workers:
    - 4
    - 8
  start:
    batch: 2
    wait: 5
    workers: 8
  load: 1.0
  spread_seconds: 0.0
  columns:
    time: null
    size: null
  time_unit: seconds
  day_first: null
  decimal_comma: null
overrides:
- steps=128
- agent.envs=2
- agent.rollout=8
- env.validation_instances=4
- env.test_instances=4
- validate_every=128
- checkpoint_every=9999
- hardware.threads=1
- env=autotune
- agent=ppo
- network.hidden=[8]
- env.episode_steps=20
- env.knobs.workers=[4,8]
- run_dir='format1_autotune_ppo'
- tracking.enabled=false
choices:
  experiment: null
  env: autotune
  hardware: auto
  curriculum: fixed
  agent: ppo
  network: auto
  tuned@_global_: None_ppo
  tuned: autotune_ppo
data_hash: null
