# level: a key of env.levels; null is the one the policy is judged on, or env.data
# randomised: the share of roadmaps whose size is drawn too, from a third to three times the level's
warmup: { level: small, randomised: 0.0, steps: 0.05, gate: null }
varied: { level: null, randomised: 0.6, steps: null, gate: null }
