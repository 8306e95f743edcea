hidden: [128, 64] # layers over the context and the summary of the candidates
candidate_width: 32 # of the two layers that each candidate passes through
activation: relu # or tanh
layer_norm: false
gru: 0 # units of memory; 0 for none
conv: null # channels of a convolutional encoder; 0 for none; null is 16 for grids and images from 7 × 7 up
separate_value: false # true gives the value its own layers
normalise: false # true scales the context by running statistics, which are saved in the policy
