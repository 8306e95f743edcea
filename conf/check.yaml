defaults:
  - quiet_hydra
  - _self_
  - curriculum: fixed # unused, but a problem's file may choose another
  - env: scheduling

instances: 8 # of each level, played by random moves and by every rule
most_steps: 20000 # an episode that takes more counts as endless
python_seconds: 10 # the most time spent uncompiled, where every index is checked
