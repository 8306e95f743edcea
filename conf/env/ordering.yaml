# Order a backlog under a budget. docs/ordering.md has the details.
_target_: allot.problems.ordering.problem.Ordering
name: ordering
data: null # roadmaps (JSON Lines, JSON, YAML) or a backlog as a table (CSV, .xlsx, Parquet); null generates them
level: null # of generated roadmaps, a key of `levels`; null is medium
levels: { small: 10, medium: 20, large: 60 } # numbers of items
slots: 32 # the most ready items offered at once
validation_instances: 1000
test_instances: 1000

# For a file. Each replaces the file's own figure, and a table has none.
budget: null # in units of effort; if given nowhere, all the effort
horizon: null # the effort after which nothing is worth anything; if given nowhere, 1.5 × the budget
risk_tolerance: null # if given nowhere, 1

# For a table
columns: # each is a column's name, null to recognise the usual names, or false to use none
  id: null
  value: null
  effort: null
  risk: null
  depends_on: null # the items that this one waits for
  blocks: null # the items that wait for this one
  summary: null # copied into the plan
  status: null
done_statuses: null # those that leave an item out, as in [Done,Live]; null knows the usual ones
check_totals: null # false takes every row for an item; null refuses one that looks like a row of totals
decimal_comma: null # whether 1,234 is less than 2; null refuses when the file does not show it
