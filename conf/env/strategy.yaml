# A game of 18 turns against scripted opponents. docs/strategy.md has its rules.
defaults:
  - override /curriculum@_global_.curriculum: adaptive

_target_: allot.problems.strategy.problem.Strategy
name: strategy
level: null # the task to be judged on; null is all three alike
without: [] # actions to forbid, as in [bluff], to see what they are worth
validation_instances: 3000
test_instances: 3000
