# Order a backlog under a budget. docs/ordering.md has the details.
_target_: allot.problems.ordering.problem.Ordering
name: ordering
data: null # roadmaps (JSON Lines, JSON, YAML) or a backlog (CSV); null generates them
level: null # of generated roadmaps, a key of `levels`; null is medium
levels: { small: 10, medium: 20, large: 60 } # numbers of items
slots: 32 # the most ready items offered at once
validation_instances: 1000
test_instances: 1000

# For a file. Each replaces the file's own figure, and a CSV file has none.
budget: null # in units of effort; if given nowhere, all the effort
horizon: null # the effort after which nothing is worth anything; if given nowhere, 1.5 × the budget
risk_tolerance: null # if given nowhere, 1

# For a CSV file
columns: # each is a column's name, null to recognise the usual names, or false to use none
  id: null
  value: null
  effort: null
  risk: null
  depends_on: null
decimal_comma: null # whether 1,234 is less than 2; null refuses when the file does not show it
