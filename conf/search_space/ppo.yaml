# What hydra/sweeper=optuna searches for this agent, unless the command sweeps keys of its own.
agent.learning_rate: tag(log, interval(0.0003, 0.01))
agent.epochs: choice(1, 2, 4)
agent.gae_lambda: interval(0.8, 1.0)
agent.clip: interval(0.1, 0.4)
agent.entropy.start: tag(log, interval(0.001, 0.1))
