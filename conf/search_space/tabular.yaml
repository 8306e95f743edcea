# What hydra/sweeper=optuna searches for this agent, unless the command sweeps keys of its own.
agent.learning_rate: tag(log, interval(0.02, 1.0))
agent.learning_rate_decay: interval(0.0, 1.0)
agent.discount: interval(0.8, 0.999)
agent.epsilon.end: interval(0.0, 0.3)
