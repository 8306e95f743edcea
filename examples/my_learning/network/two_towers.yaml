_target_: two_towers.TwoTowers
width: 32
