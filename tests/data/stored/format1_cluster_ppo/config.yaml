format_version: 1
seed: 0
steps: 256
schedule_steps: 256
max_seconds: null
start_from: null
validate_every: 0.05
checkpoint_every: 0.125
keep_checkpoints: 3
tracking:
  enabled: false
  experiment: cluster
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
  rollout: 4
  epochs: 1
  batch: 8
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
    varied:
      level: null
      randomised: 0.9
      steps: null
      gate: null
hardware:
  device: auto
  threads: 1
env:
  name: cluster
  data: null
  level: null
  levels:
    light: 0.6
    medium: 0.8
    heavy: 1.0
  capacity: null
  objective: bounded_slowdown
  backfill: true
  max_wait: null
  episode_jobs: 16
  validation_instances: 4
  test_instances: 4
  test_jobs: null
  where: null
  unit: auto
  columns:
    job_id: null
    arrival: null
    runtime: null
    start: null
    end: null
    size: null
    time_limit: null
  fields: null
  separator: null
  time_unit: seconds
  day_first: null
  decimal_comma: null
overrides:
- env=cluster
- agent=ppo
- steps=256
- agent.envs=2
- agent.rollout=4
- agent.batch=8
- env.episode_jobs=16
- env.validation_instances=4
- env.test_instances=4
- network.hidden=[8]
- network.candidate_width=4
- hardware.threads=1
- tracking.enabled=false
- run_dir='sample'
choices:
  experiment: null
  env: cluster
  hardware: auto
  curriculum: phases
  agent: ppo
  network: auto
  tuned@_global_: None_ppo
  tuned: cluster_ppo
data_hash: null
