# level: a key of env.levels; null is the one the policy is judged on, or env.data
# randomised: the share of instances whose size, deadlines and load are drawn too
# A phase ends after `steps` (a count or, below 1, a share of training), or when the mean score reaches `gate`.
warmup: { level: easy, randomised: 0.0, steps: 0.02, gate: 0.65 }
varied: { level: null, randomised: 0.5, steps: 0.6, gate: null }
focused: { level: null, randomised: 0.2, steps: null, gate: null }
