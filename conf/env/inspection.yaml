# Choose which dies of a wafer to probe, and when to stop. docs/inspection.md has the details.
_target_: allot.problems.inspection.problem.Inspection
name: inspection
data: null # STDF, grids of characters, a table with a row for each die, npz, or a folder of these; null generates wafers
objective: net_value # or catch_rate, which has no stopping and no prices
budget: 3000 # probes for each wafer or, below 1, a share of its dies
value: 1.0 # of a failure caught
cost: 0.15 # of a probe
random_prices: false # true judges on lots with prices of their own; in training the curriculum sets their share
misses: 0.0 # the chance that a failing die reads as passing
false_alarms: 0.0 # the chance that a passing die reads as failing
carry: 0.6 # the share of the belief that goes on to a lot's next wafer
tile: null # dies across one candidate; null is 1 up to 64 × 64, and just enough on larger maps
shortlist: null # how many of the 14 regions offer their best die; null is 3, or all for catch_rate
next_dies: 8 # how many `allot solve` names for a wafer, at least
validation_instances: 256 # lots
test_instances: 1024

# Generated wafers
size: 64
lot_size: 1 # wafers that share a pattern and make one episode; a file has its own lots
no_pattern: 0.7 # the share of lots with only background failures

# A file
outline: null # for `allot solve` on a file of only the tested dies: a file with a whole wafer of the same product
repeats: null # of a die's several tests, `last` or `any_failure` counts; null is last, but asks if nearly all dies repeat
grid: # the characters of a grid that have each meaning, besides the usual ones
  no_die: null # usually a dot, a space, _ or -
  passed: null # usually P, or a digit in `pass_bins`
  failed: null # usually X, F, or another digit from 1 to 9
  untested: null # usually ?
columns: # each is a column's name, null to recognise the usual names, or false to use none
  wafer: null
  lot: null
  x: null
  y: null
  result: null # words: pass or fail
  passed: null # or 1 for pass and 0 for fail
  failed: null # or 1 for fail and 0 for pass
  bin: null # or a bin number
  time: null # of the test; it shows which of a die's tests is the last
day_first: null # whether 01/02/2024 is 1 February; null refuses when the file does not show it
time_format: null # of those times, in the codes of strptime; null works it out
pass_bins: [1] # one bin or a list; in STDF, any other list replaces the tester's verdict, by hard bin
