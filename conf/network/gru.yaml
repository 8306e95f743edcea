defaults: [auto, _self_]

gru: 64
