# One Slurm array with a task for each job. `--cfg hydra -p hydra.launcher` shows partition, account, gres and the rest.
defaults:
  - submitit_slurm

name: allot
cpus_per_task: 2
mem_gb: 4
timeout_min: 60 # of one allocation; a job that needs longer saves, is requeued and goes on
signal_delay_s: 60 # the warning before that limit
max_num_timeout: 20 # how often it may be requeued for time; pre-emptions do not count
