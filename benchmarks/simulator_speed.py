"""Decisions a second of a simulator with its observations, on one core.

python -m benchmarks.simulator_speed [PROBLEM]
"""

import statistics
import sys
import time

import numpy as np

from allot.envs.interface import Mix
from allot.problems.problem import Problem
from allot.problems.registry import make_problem


def decisions_per_second(problem: Problem, lanes: int = 512, steps: int = 300) -> float:
    """Lanes take random legal slots, restart and report their episodes. Choosing the slot is not timed."""
    envs, rng = (
        problem.training_envs(lanes, 0, Mix.only(problem.source.level, len(problem.source.levels))),
        np.random.default_rng(0),
    )
    seconds = 0.0
    for _ in range(steps):
        actions = (envs.observation.mask + rng.random(envs.observation.mask.shape)).argmax(1)
        started = time.perf_counter()
        envs.step(actions)
        seconds += time.perf_counter() - started
    return lanes * steps / seconds


if __name__ == "__main__":
    chosen = make_problem(sys.argv[1] if sys.argv[1:] else "scheduling")
    rates = [decisions_per_second(chosen) for _ in range(6)][1:]  # the first may compile
    print(f"median {statistics.median(rates):,.0f} decisions/s, from {min(rates):,.0f} to {max(rates):,.0f}")
