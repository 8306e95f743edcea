"""The tuner beside a bandit, on simulated services: python -m benchmarks.tuning [SEEDS] [SERVICE ...]

The tuner is told only knobs, signals and limits. The bandit gets, for each service, the best of nine settings, as
judged on the very runs that are reported. Figures are medians over the seeds, in shares of the best possible reward.
"""

import logging
import sys
from itertools import product

import numpy as np

from benchmarks.services import SERVICES, Run, Service, bandit, serve, tuner_for

BANDITS = list(product((0.05, 0.1, 0.25), (4, 12, 50)))  # epsilon, and the steps in a running mean


def tuned(service: Service, seed: int) -> Run:
    with tuner_for(service, seed=seed) as tuner:
        return serve(tuner, Run(service, seed))


def medians(runs: list[Run]) -> dict[str, float]:
    figures = [run.figures() for run in runs]
    return {name: float(np.median([each[name] for each in figures])) for name in figures[0]}


def main(seeds: int, names: list[str]) -> None:
    logging.disable(logging.WARNING)
    for name in names:
        service = SERVICES[name]
        bandits = [medians([bandit(Run(service, seed), *each) for seed in range(seeds)]) for each in BANDITS]
        runs = [tuned(service, seed) for seed in range(seeds)]
        worst = min(run.figures()["whole run"] for run in runs)
        print(f"{name} (the tuner's worst run: {worst:.3f})")
        for who, figures in (("tuner", medians(runs)), ("bandit", max(bandits, key=lambda each: each["whole run"]))):
            shown = (
                f"{key} {value:.3f}" if value % 1 and value < 1 else f"{key} {value:.0f}"
                for key, value in figures.items()
            )
            print(f"  {who:6}", ", ".join(shown), flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 5, sys.argv[2:] or list(SERVICES))
