format_version: 2
checksum: sha256:80fc8899d6de48ee
run_id: a9558f83c2fe47deb4e17e62055fba4c
seed: 0
steps: 128
schedule_steps: 128
max_seconds: null
validate_every: 64
checkpoint_every: 9999
keep_checkpoints: 3
start_from: null
hardware:
  device: auto
  threads: 1
tracking:
  enabled: false
  experiment: scheduling
  patience_seconds: 60
network:
  hidden:
  - 4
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
  batch: 16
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
  _target_: allot.curricula.phases.Phases
  gate_episodes: 200
  phases:
    warmup:
      level: easy
      randomised: 0.0
      steps: 0.02
      gate: 0.65
    varied:
      level: null
      randomised: 0.5
      steps: 0.6
      gate: null
    focused:
      level: null
      randomised: 0.2
      steps: null
      gate: null
env:
  name: scheduling
  data: run/log.csv
  level: null
  levels:
    easy:
      gpus: 3
      jobs: 10
      arrival_spread: 0
    medium:
      gpus: 4
      jobs: 20
      arrival_spread: 0
    hard:
      gpus: 6
      jobs: 40
      arrival_spread: 0
  rewards:
    completed: 10
    bonus:
      low: 1
      medium: 2
      high: 4
    missed: -8
    idle: null
    invalid: -5
  slots: 12
  every_tick: false
  validation_instances: 512
  test_instances: 512
  columns:
    job_id: null
    arrival: null
    eligible: null
    runtime: null
    start: null
    end: null
    deadline: null
    gpus: null
    vram: null
    priority: null
  gpus:
    count: 4
    vram_capacity: 80
    speed_multiplier: 1
    cost_per_step: 0
  tick_seconds: 10
  episode_jobs: 5
  where: null
  fields: null
  separator: null
  time_unit: seconds
  deadline_kind: auto
  deadline_factor: 2
  max_run_hours: null
  priorities: null
  time_format: null
  time_zone: null
  day_first: null
  decimal_comma: null
overrides:
- agent=ppo
- steps=128
- agent.envs=2
- agent.rollout=8
- agent.batch=16
- network.hidden=[4]
- network.candidate_width=4
- env.slots=12
- env.data='log.csv'
- env.episode_jobs=5
- env.gpus.count=4
- validate_every=64
- checkpoint_every=9999
- hardware.threads=1
- tracking.enabled=false
- run_dir='run'
choices:
  experiment: null
  env: scheduling
  hardware: auto
  curriculum: phases
  agent: ppo
  network: auto
  tuned@_global_: None_ppo
  tuned: scheduling_ppo
data_hash: 976a9777e183e93b849889d6d1abf00a48e70cafd7aeb2e8b692fc9a845abb77
