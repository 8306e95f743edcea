# Any Gymnasium environment with discrete actions. docs/gymnasium.md has the details.
defaults:
  - override /curriculum@_global_.curriculum: fixed

_target_: allot.problems.gym.problem.Gym
name: gym
id: CartPole-v1 # or module:ID, which imports the module that registers ID
kwargs: {} # for the environment's constructor, as in env.kwargs.is_slippery=false
keep: null # the entries of the flattened observation that the policy sees, as in [0,2]; null is all
max_episode_steps: null # null keeps the registered time limit
vectorise: auto # its own vector form if it has one, else in_process; or workers, a process for each of agent.envs
validation_instances: 32 # episodes
test_instances: 100
