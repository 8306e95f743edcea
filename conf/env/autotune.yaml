# Tune a batching server as its load changes. docs/autotune.md has the details.
defaults:
  - override /curriculum@_global_.curriculum: fixed

_target_: allot.problems.autotune.problem.Autotune
name: autotune
data: null # a table of times, with optional sizes and counts; null generates arrivals
level: null # of generated arrivals: steady, daily or bursty; null is all three alike
rate: 0.3 # generated requests a second, on average
step_seconds: null # between decisions; null is 60, or less for a file of under 14 hours
episode_steps: null # null is 1440, or fewer for a file of under a week
validation_instances: 24
test_instances: 96

target_seconds: 120.0 # a request served later than this earns nothing
timeout_seconds: 40.0 # one that has queued this long is shed
batch_seconds: 10.0 # the fixed cost of a batch
item_seconds: 20.0 # and that of a request of usual size in it
start_seconds: 120.0 # until a new worker can serve
worker_cost: 0.015 # for each worker and second, where a request served in time earns 1
knobs:
  batch: [1, 2, 3, 4, 6]
  wait: [0, 5, 15, 30] # seconds
  workers: [1, 2, 3, 4, 6, 8, 11, 15, 20, 26, 34, 44]
start: { batch: 2, wait: 5, workers: 8 }

# For a file
load: 1.0 # copies of each request
spread_seconds: 0.0 # each copy is moved by up to this, so that copies do not come as one burst
columns: # each is a column's name, null to recognise the usual names, or false to use none
  time: null
  time_of_day: null # if the column of times has only dates
  size: null
  count: null # the requests of the period that starts at the row's time; without it, a row is one request
count_kind: null # per_period, per_second, per_minute, per_hour or running_total; null asks when in doubt
period_seconds: null # that a row's count covers; null takes the even gap between the rows
time_unit: seconds # of times written as plain numbers: milliseconds, seconds, minutes, hours or days
time_format: null # of dates that could be read in several ways, as in '%y/%m/%d %H:%M:%S'
time_zone: null # of dates that state none, as in Europe/Berlin
day_first: null # whether 01/02/2024 is 1 February; null refuses when the file does not show it
decimal_comma: null # whether 1,234 is less than 2; null refuses when the file does not show it
