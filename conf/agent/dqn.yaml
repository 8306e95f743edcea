_target_: allot.agents.dqn.DQN
envs: 512 # stepped together
rollout: 4 # steps of each environment in an iteration
updates: 4 # in an iteration
batch: 512 # steps in an update
replay: 65536 # steps kept
learn_from: 4096 # steps before the first update
discount: 0.99
n_step: 6
double: true
dueling: soft_maximum # what the value head predicts of the Q-values; mean is better with little exploration; or none
target_rate: 0.05 # how far the target network moves towards the learner at each update
# A schedule goes from `start` to `end` over a share of training. A plain number is a constant.
epsilon: { start: 0.05, end: 0.0, over: 0.2 } # the chance of a random action
repeat: 0.0 # the chance that a random action is taken again, step after step, to explore further
temperature: { start: 0.2, end: 0.04, over: 1.0 } # of Boltzmann exploration and soft targets; 0 is greedy
munchausen: 0.5 # the weight of the log-policy bonus in targets; 0 for none
huber: 1.0 # larger errors count only linearly; raise it where rare, large rewards matter
reward_scale: 1.0 # multiplies rewards; values of about 1 to 30 learn best
sequence: null # with a GRU, the steps in a replayed sequence; null is 8
burn_in: null # with a GRU, the steps before it that only refresh the memory; null is 4
learning_rate: 0.004
learning_rate_decay: 1.0 # the share of it that is gone at the end
max_gradient_norm: 1.0
