# Choose the next job of a cluster's queue. docs/cluster.md has the details.
_target_: allot.problems.cluster.problem.Cluster
name: cluster
data: null # a log: sacct output, SWF or any table; null generates a workload
level: null # of the generated workload, a key of `levels`; null is medium
levels: { light: 0.6, medium: 0.8, heavy: 1.0 } # the work that arrives, as a share of what the pool can do
capacity: null # units in the pool, or in each partition, as in env.capacity.gpu=64; null is what an SWF header says
objective: bounded_slowdown # or mean_wait
today: null # the rule that you follow today; null is fcfs
slurm_conf: null # or your slurm.conf, whose priorities are then today's way
guards: # how many times today's each measure may be; null lifts a guard
  mean_wait: 1.0
  p99_wait: 1.25
  longest_wait: 1.5
  wait_wide: 1.1
  utilisation: 0.01 # a share may fall by so much
backfill: true
reservations: 1 # the waiting jobs that backfilling may not delay; 1 is EASY
max_wait: null # jobs that have waited so long go first, under every order; seconds, or as in 12h
guided: true # the policy sees the fitted formula's choice, and begins by imitating it
guide: null # that formula's parameters; null fits them in training
episode_jobs: 1024 # consecutive jobs in a training episode, and in a generated instance
validation_instances: 64 # from a log, at most 12 replays of one stretch
test_instances: 256 # from a log, the most parts that the replay is cut into for its intervals

# The keys below apply to a log; docs/cluster_data.md explains them.
test_share: 0.3 # of the jobs, at the log's end, but at most 50,000
test_jobs: null # or so many
where: null # keeps some rows, as in env.where.partition=gpu
unit: auto # what the pool is made of: gpus, processors, or auto for GPUs if the log has any
columns: # each is a column's name, null to recognise the usual names, or false to use none
  job_id: null
  arrival: null
  time_of_day: null # of the arrival, if its column has only dates
  eligible: null # when a job that was held could first start
  runtime: null # or else start and end
  start: null
  end: null
  size: null
  time_limit: null
fields: null # the field names of sacct output that has no header
separator: null # and its separator
time_unit: seconds # of times written as plain numbers: milliseconds, seconds, minutes, hours or days
time_format: null # of dates that could be read in several ways, as in '%y/%m/%d %H:%M:%S'
time_zone: null # of dates that state none, as in Europe/Berlin
day_first: null # whether 01/02/2024 is 1 February; null refuses when the file does not show it
decimal_comma: null # whether 1,234 is less than 2; null refuses when the file does not show it
