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
  experiment: gym
  patience_seconds: 60
network:
  table: true
agent:
  _target_: allot.agents.tabular.Tabular
  envs: 2
  rollout: 8
  discount: 0.95
  learning_rate: 0.2
  learning_rate_decay: 0.0
  epsilon:
    start: 1.0
    end: 0.05
    over: 1.0
curriculum:
  _target_: allot.curricula.curriculum.Fixed
  level: null
  randomised: 0.0
hardware:
  device: auto
  threads: 1
env:
  name: gym
  id: FrozenLake-v1
  kwargs: {}
  keep: null
  max_episode_steps: null
  vectorise: auto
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
- env=gym
- env.id=FrozenLake-v1
- agent=tabular
- run_dir='format1_lake_tabular'
- tracking.enabled=false
choices:
  experiment: null
  env: gym
  hardware: auto
  curriculum: fixed
  agent: tabular
  network: table
  tuned@_global_: None_tabular
  tuned: gym_tabular
data_hash: null
