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
  experiment: inspection
  patience_seconds: 60
network:
  hidden:
  - 8
  candidate_width: 4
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
  discount: 0.5
  gae_lambda: 0.9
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
  _target_: allot.curricula.phases.Phases
  gate_episodes: 200
  phases:
    warmup:
      level: warmup
      randomised: 0.0
      steps: 0.05
      gate: null
    easy:
      level: easy
      randomised: 0.7
      steps: 0.7
      gate: null
    hard:
      level: hard
      randomised: 1.0
      steps: null
      gate: null
hardware:
  device: auto
  threads: 1
env:
  name: inspection
  data: null
  objective: catch_rate
  budget: 0.5
  value: 1.0
  cost: 0.15
  random_prices: false
  misses: 0.0
  false_alarms: 0.0
  carry: 0.6
  tile: null
  shortlist: null
  next_dies: 8
  validation_instances: 4
  test_instances: 4
  size: 6
  lot_size: 1
  no_pattern: 0.7
  columns:
    wafer: null
    lot: null
    x: null
    y: null
    result: null
    passed: null
    failed: null
    bin: null
  pass_bins:
  - 1
overrides:
- steps=128
- agent.envs=2
- agent.rollout=8
- env.validation_instances=4
- env.test_instances=4
- validate_every=128
- checkpoint_every=9999
- hardware.threads=1
- env=inspection
- agent=ppo
- network.hidden=[8]
- network.candidate_width=4
- env.size=6
- env.objective=catch_rate
- env.budget=0.5
- run_dir='format1_inspection_ppo'
- tracking.enabled=false
choices:
  experiment: null
  env: inspection
  hardware: auto
  curriculum: phases
  agent: ppo
  network: auto
  tuned@_global_: None_ppo
  tuned: inspection_ppo
data_hash: null
