# Place jobs with deadlines on GPUs. docs/scheduling.md has the rules of the game.
_target_: allot.problems.scheduling.problem.Scheduling
name: scheduling
data: null # scenarios (JSON, JSON Lines, YAML) or a job log (any table); null generates instances
level: null # of generated instances, a key of `levels`; null is medium
levels: # arrival_spread: 0 brings all jobs at tick 0, and 1 spreads them over the time their work takes
  easy: { gpus: 3, jobs: 10, arrival_spread: 0 }
  medium: { gpus: 4, jobs: 20, arrival_spread: 0 }
  hard: { gpus: 6, jobs: 40, arrival_spread: 0 }
rewards:
  completed: 10
  bonus: { low: 1, medium: 2, high: 4 } # on completion, by priority
  missed: -8
  idle: null # for each free GPU in a tick with jobs pending; null is -0.5, or 0 for a job log
  invalid: -5
slots: 64 # the most candidates in one decision, deferring included
every_tick: false # true makes each tick a step, also when nothing can be placed
validation_instances: 512 # they choose the checkpoint and the best rule; from a file, at most so many
test_instances: 512

# The keys below apply when `data` is a job log; docs/data.md explains them.
columns: # each is a column's name, null to recognise the usual names, or false to use none
  job_id: null
  arrival: null # when the job was submitted
  time_of_day: null # of the arrival, if its column has only dates
  eligible: null # when a job that was held could first start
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
where: null # keeps some rows, as in env.where.partition=gpu
fields: null # the field names of sacct output that has no header
separator: null # and its separator
time_unit: seconds # of times written as plain numbers: milliseconds, seconds, minutes, hours or days
deadline_kind: auto # absolute, relative (to arrival), or auto, which refuses when both would fit
deadline_factor: 2 # a job with no deadline is due this many run times after it arrives
max_run_hours: null # leave out longer jobs
priorities: null # the log's words for low, medium and high, as in {BE: low, LS: high}
time_format: null # of dates that could be read in several ways, as in '%y/%m/%d %H:%M:%S'
time_zone: null # of dates that state none, as in Europe/Berlin
day_first: null # whether 01/02/2024 is 1 February; null refuses when the file does not show it
decimal_comma: null # whether 1,234 is less than 2; null refuses when the file does not show it
