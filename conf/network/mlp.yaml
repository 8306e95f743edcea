hidden: [64] # layers over the context and the summary of the candidates
candidate_width: 32 # of the two layers that each candidate passes through
activation: relu # or tanh
layer_norm: false
gru: 0 # units of memory; 0 for none
conv: 0 # channels of a convolutional encoder for grids and images; 0 for none
separate_value: false # true gives the value its own layers
normalise: false # true scales the context by running statistics, which are saved in the policy
