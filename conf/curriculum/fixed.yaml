_target_: allot.curricula.curriculum.Fixed
level: null # null is the level the policy is judged on, or env.data
randomised: 0.0 # the share of instances that are randomised
