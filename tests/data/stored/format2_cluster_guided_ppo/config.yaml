format_version: 2
checksum: sha256:60b798cb6ac861fb
run_id: 85e004a8846e445d9eacfeb0e4c16113
seed: 0
steps: 256
schedule_steps: 256
max_seconds: null
validate_every: 0.2
checkpoint_every: 0.125
keep_checkpoints: 3
start_from: null
hardware:
  device: auto
  threads: 1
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
    start: 0.003
    end: 0.003
    over: 1.0
  value_weight: 2.0
  learning_rate: 0.001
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
  today: null
  slurm_conf: null
  guards:
    mean_wait: 1.0
    p99_wait: 1.25
    longest_wait: 1.5
    wait_wide: 1.1
    utilisation: 0.01
  backfill: true
  reservations: 1
  max_wait: null
  guided: true
  guide: null
  episode_jobs: 16
  validation_instances: 4
  test_instances: 4
  test_share: 0.3
  test_jobs: null
  where: null
  unit: auto
  columns:
    job_id: null
    arrival: null
    time_of_day: null
    eligible: null
    runtime: null
    start: null
    end: null
    size: null
    time_limit: null
  fields: null
  separator: null
  time_unit: seconds
  time_format: null
  time_zone: null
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
- run_dir='sample'
- tracking.enabled=false
choices:
  experiment: null
  env: cluster
  hardware: auto
  curriculum: phases
  agent: ppo
  network: auto
  tuned: cluster_ppo
  tuned@_global_: none_ppo
data_hash: null
