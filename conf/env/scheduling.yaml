# The keys below apply when `data` is a job log; docs/data.md explains them.
columns: # each is a column's name, null to recognise the usual names, or false to use none
  job_id: null
  arrival: null # when the job was submitted
  runtime: null # or else start and end
  start: null
  end: null
  deadline: null
  gpus: null # how many the job asked for; only jobs of one GPU are used
  vram: null # in the unit of gpus.vram_capacity
  priority: null
gpus: # lists give unlike GPUs: count=[2,6] vram_capacity=[80,24]
  count: 8
  vram_capacity: 80
  speed_multiplier: 1 # 1 runs a job in the time that the log records
  cost_per_step: 0 # for each busy tick
tick_seconds: 10 # at most one job is placed in a tick
episode_jobs: 64 # consecutive jobs in an episode
time_unit: seconds # of times written as plain numbers: milliseconds, seconds, minutes, hours or days
deadline_kind: auto # absolute, relative (to arrival), or auto, which refuses when both would fit
deadline_factor: 2 # a job with no deadline is due this many run times after it arrives
max_run_hours: null # leave out longer jobs
priorities: null # the log's words for low, medium and high, as in {BE: low, LS: high}
day_first: null # whether 01/02/2024 is 1 February; null refuses when the file does not show it
decimal_comma: null # whether 1,234 is less than 2; null refuses when the file does not show it
