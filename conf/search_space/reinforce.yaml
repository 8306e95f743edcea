# What hydra/sweeper=optuna searches for this agent, unless the command sweeps keys of its own.
agent.learning_rate: tag(log, interval(0.0003, 0.02))
agent.learning_rate_decay: interval(0.0, 1.0)
agent.samples: choice(2, 4, 8)
agent.entropy.start: tag(log, interval(0.001, 0.1))
