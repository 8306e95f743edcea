# Choose the next job of a cluster's queue. docs/cluster.md has the details.
_target_: allot.problems.cluster.problem.Cluster
name: cluster
data: null # a log: sacct output, SWF or any table; null generates a workload
level: null # of the generated workload, a key of `levels`; null is medium
levels: { light: 0.6, medium: 0.8, heavy: 1.0 } # the work that arrives, as a share of what the pool can do
capacity: null # units in the pool; null is what an SWF header says, or 64 for the generated workload
objective: bounded_slowdown # or mean_wait
backfill: true # EASY backfilling
max_wait: null # jobs that have waited so long go first; seconds, or as in 12h
episode_jobs: 256 # consecutive jobs in a window
validation_instances: 256 # windows; from a log, at most so many
test_instances: 512

# The keys below apply to a log; docs/cluster_data.md explains them.
test_jobs: null # the last so many are the test; null is 12 windows or 15%, whichever is more, but at most a third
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
