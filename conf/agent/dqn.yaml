_target_: allot.agents.dqn.DQN
envs: 512 # stepped together
rollout: 4 # steps of each environment in an iteration
updates: 4 # in an iteration
batch: 512 # steps in an update
replay: 65536 # steps kept
learn_from: 4096 # steps before the first update
discount: 0.99
n_step: 3
double: true
target_rate: 0.05 # how far the target network moves towards the learner at each update
epsilon: { start: 0.05, end: 0.0, over: 0.2 } # the chance of a random action; `over` is a share of training
temperature: { start: 0.03, end: 0.01, over: 1.0 } # of Boltzmann exploration and soft targets; 0 is greedy
munchausen: 0.5 # the weight of the log-policy bonus in targets; 0 for plain Q-learning
reward_scale: 1.0
sequence: null # with a GRU, the steps in a replayed sequence; null is 8
burn_in: null # with a GRU, the steps before it that only refresh the memory; null is 4
learning_rate: 0.003
learning_rate_decay: 1.0 # the share of it that is gone at the end
max_gradient_norm: 1.0
