defaults:
  - _self_
  - optional phases: ${env} # each problem's own, in phases/

_target_: allot.curricula.phases.Phases
gate_episodes: 200 # a gate looks at the mean score of so many of the phase's latest episodes
