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
  experiment: scheduling
  patience_seconds: 60
network:
  hidden:
  - 8
  candidate_width: 4
  activation: relu
  layer_norm: false
  gru: 4
  conv: null
  separate_value: false
  normalise: false
agent:
  _target_: allot.agents.dqn.DQN
  envs: 2
  rollout: 8
  updates: 4
  batch: 16
  replay: 64
  learn_from: 0
  discount: 0.99
  n_step: 6
  double: true
  dueling: soft_maximum
  target_rate: 0.05
  epsilon:
    start: 0.05
    end: 0.0
    over: 0.2
  repeat: 0.0
  temperature:
    start: 0.2
    end: 0.04
    over: 1.0
  munchausen: 0.5
  huber: 1.0
  reward_scale: 1.0
  sequence: null
  burn_in: null
  learning_rate: 0.004
  learning_rate_decay: 1.0
  max_gradient_norm: 1.0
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
hardware:
  device: auto
  threads: 1
env:
  name: scheduling
  data: null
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
  validation_instances: 4
  test_instances: 4
  columns:
    job_id: null
    arrival: null
    runtime: null
    start: null
    end: null
    deadline: null
    gpus: null
    vram: null
    priority: null
  gpus:
    count: 8
    vram_capacity: 80
    speed_multiplier: 1
    cost_per_step: 0
  tick_seconds: 10
  episode_jobs: 64
  time_unit: seconds
  deadline_kind: auto
  deadline_factor: 2
  max_run_hours: null
  priorities: null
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
- agent=dqn
- network.hidden=[8]
- network.candidate_width=4
- network.gru=4
- agent.replay=64
- agent.learn_from=0
- agent.batch=16
- env.slots=12
- run_dir='format1_scheduling_dqn'
- tracking.enabled=false
choices:
  experiment: null
  env: scheduling
  hardware: auto
  curriculum: phases
  agent: dqn
  network: auto
  tuned@_global_: None_dqn
  tuned: scheduling_dqn
data_hash: null
