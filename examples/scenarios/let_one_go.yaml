# There is not time for everything. Serving the earliest deadline saves one long job and loses three short ones.
scenario_id: let_one_go
tick_limit: 10
gpus:
  - { gpu_id: only, vram_capacity: 40, speed_multiplier: 1.5, cost_per_step: 0.75 }
jobs:
  - { job_id: long, vram_requirement: 24, remaining_runtime: 10, deadline: 6, priority: low }
  - { job_id: short_1, vram_requirement: 16, remaining_runtime: 3, deadline: 7, priority: medium }
  - { job_id: short_2, vram_requirement: 16, remaining_runtime: 4, deadline: 7, priority: low }
  - { job_id: short_3, vram_requirement: 8, remaining_runtime: 3, deadline: 7, priority: high }
