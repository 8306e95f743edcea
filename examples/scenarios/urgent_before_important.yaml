# Everything can finish, but only if the low-priority job goes first. Priority order and shortest-first both miss it.
# A late arrival then finds the GPU free.
scenario_id: urgent_before_important
tick_limit: 16
gpus:
  - { gpu_id: only, vram_capacity: 80, speed_multiplier: 2, cost_per_step: 1.25 }
jobs:
  - { job_id: release, vram_requirement: 40, remaining_runtime: 6, deadline: 9, priority: high }
  - { job_id: nightly, vram_requirement: 16, remaining_runtime: 8, deadline: 3, priority: low }
  - { job_id: hotfix, vram_requirement: 24, remaining_runtime: 4, deadline: 13, priority: high, arrival: 10 }
