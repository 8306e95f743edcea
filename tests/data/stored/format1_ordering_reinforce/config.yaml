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
  experiment: ordering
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
  _target_: allot.agents.reinforce.Reinforce
  envs: 2
  samples: 8
  rollout: 8
  discount: 1.0
  entropy:
    start: 0.02
    end: 0.0
    over: 1.0
  learning_rate: 0.005
  learning_rate_decay: 1.0
  max_gradient_norm: 1.0
curriculum:
  _target_: allot.curricula.phases.Phases
  gate_episodes: 200
  phases:
    warmup:
      level: small
      randomised: 0.0
      steps: 0.05
      gate: null
    varied:
      level: null
      randomised: 0.6
      steps: null
      gate: null
hardware:
  device: auto
  threads: 1
env:
  name: ordering
  data: null
  level: small
  levels:
    small: 10
    medium: 20
    large: 20
  slots: 32
  validation_instances: 4
  test_instances: 4
  budget: null
  horizon: null
  risk_tolerance: null
  columns:
    id: null
    value: null
    effort: null
    risk: null
    depends_on: null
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
- env=ordering
- agent=reinforce
- network.hidden=[8]
- network.candidate_width=4
- env.level=small
- env.levels.large=20
- run_dir='format1_ordering_reinforce'
- tracking.enabled=false
choices:
  experiment: null
  env: ordering
  hardware: auto
  curriculum: phases
  agent: reinforce
  network: auto
  tuned@_global_: None_reinforce
  tuned: ordering_reinforce
data_hash: null
