# A level's weight is its base weight × (1 + gain × max(0, target_score - its running score)) × its boost.
_target_: allot.curricula.adaptive.Adaptive
stages: # base weights, one for each level, `until` a share of training
  early: { until: 0.4, weights: [35, 40, 25] }
  middle: { until: 0.8, weights: [20, 60, 20] }
  late: { until: 1.0, weights: [10, 75, 15] }
boost: [1.0, 1.2, 1.0] # null for none
gain: 1.25
target_score: 0.65
start_score: 0.5
rate: 0.1 # how far each episode moves its level's running score
randomised: 0.0 # the share of instances that are randomised
