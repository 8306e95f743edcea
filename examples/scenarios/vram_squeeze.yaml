# The urgent small job fits both GPUs and runs faster on the big one, but the big job fits nowhere else.
# Taking the fastest free GPU, as earliest-deadline does, costs the big job its deadline.
scenario_id: vram_squeeze
tick_limit: 12
gpus:
  - { gpu_id: big, vram_capacity: 80, speed_multiplier: 2, cost_per_step: 1.25 }
  - { gpu_id: small, vram_capacity: 24, speed_multiplier: 1, cost_per_step: 0.375 }
jobs:
  - { job_id: finetune, vram_requirement: 12, remaining_runtime: 6, deadline: 5, priority: medium }
  - { job_id: pretrain, vram_requirement: 64, remaining_runtime: 12, deadline: 6, priority: high }
  - { job_id: evaluate, vram_requirement: 8, remaining_runtime: 3, deadline: 10, priority: low }
