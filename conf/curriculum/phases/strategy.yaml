# level: a task; null is the one the policy is judged on, or all three
# randomised: the share of games that start from random holdings
easy: { level: easy_frontier_probe, randomised: 0.0, steps: 0.1, gate: null }
medium: { level: medium_alliance_shuffle, randomised: 0.0, steps: 0.1, gate: null }
mixed: { level: null, randomised: 0.0, steps: null, gate: null }
