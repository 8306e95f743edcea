defaults: [auto, _self_]

conv: 16
