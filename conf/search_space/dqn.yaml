# What hydra/sweeper=optuna searches for this agent, unless the command sweeps keys of its own.
agent.learning_rate: tag(log, interval(0.0003, 0.01))
agent.n_step: choice(1, 3, 6, 10)
agent.target_rate: tag(log, interval(0.005, 0.2))
agent.temperature.start: tag(log, interval(0.03, 0.6))
agent.epsilon.start: interval(0.0, 0.5)
