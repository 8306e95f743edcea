"""A long log under one rule, and a policy's cost by the queue's depth: python -m benchmarks.cluster_speed [JOBS]"""

import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import yaml

from allot.evaluation.playing import RuleActor, play
from allot.problems.cluster.orders import SJF
from allot.problems.problem import Problem
from allot.problems.registry import make_problem
from allot.settings import CONF

CAPACITY, DEPTHS, DECISIONS = 256, (1_000, 10_000, 100_000), 500


def problem_of(file: Path, jobs: int, load: float) -> Problem:
    rng = np.random.default_rng(0)
    run, size = rng.lognormal(6, 1.5, jobs).astype(int) + 1, 2 ** rng.integers(0, 8, jobs)
    submit = rng.exponential((run * size).mean() / CAPACITY / load, jobs).cumsum().astype(int)
    rows = np.full((jobs, 18), -1)
    rows[:, 0], rows[:, 1], rows[:, 3], rows[:, 4], rows[:, 8] = np.arange(jobs) + 1, submit, run, size, 2 * run
    np.savetxt(file, rows, "%d")
    del rows
    started = time.perf_counter()
    problem = make_problem("cluster", data=str(file), capacity=CAPACITY)
    print(f"{jobs:,} jobs at a load of {load:g}: read in {time.perf_counter() - started:.1f} s", end="")
    return problem


def main(file: Path, jobs: int) -> None:
    for count, load in ((1000, 0.9), (jobs, 0.9), (jobs, 1.5)):  # the first compiles; in the last the queue only grows
        problem, started = problem_of(file, count, load), time.perf_counter()
        play(problem, RuleActor(SJF, ()), problem.source.planned)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        print(f", replayed in {time.perf_counter() - started:.1f} s; peak memory {peak:.2f} GB")

    from allot.networks.build import build_network  # torch would count towards the memory above
    from allot.networks.policy import Policy

    network = yaml.safe_load((CONF / "network/auto.yaml").read_text())
    for depth in DEPTHS:
        problem = problem_of(file, depth, load=float("inf"))
        policy, envs = Policy(build_network(problem.spec, network), {}, 1), problem.episodes(problem.source.planned)
        policy.act(envs.observation)
        started = time.perf_counter()
        for _ in range(DECISIONS):
            envs.step(policy.act(envs.observation))
        print(f"; {1e6 * (time.perf_counter() - started) / DECISIONS:.0f} µs a decision")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder) / "log.swf", int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000)
