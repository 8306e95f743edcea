# warmup has a pattern on every generated wafer and a perfect sensor; easy is half-way from there to the settings.
# randomised: the share of lots that draw their own prices (or, with env.objective=catch_rate, their budget)
# A phase ends after `steps` (a count or, below 1, a share of training), or when the mean catch rate reaches `gate`.
warmup: { level: warmup, randomised: 0.0, steps: 0.05, gate: null }
easy: { level: easy, randomised: 0.7, steps: 0.7, gate: null }
hard: { level: hard, randomised: 1.0, steps: null, gate: null }
