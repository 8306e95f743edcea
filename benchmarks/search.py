"""Search beside the rule and the exact solver: python -m benchmarks.search SCENARIOS POLICY... [--exact SECONDS...]"""

import argparse
import time
from collections.abc import Callable
from functools import partial

import numpy as np
import torch

from allot.evaluation.contest import solve_exactly
from allot.evaluation.guides import PolicyGuide, RuleGuide
from allot.evaluation.playing import play
from allot.evaluation.rules import as_tuned
from allot.evaluation.saved import problem_of
from allot.evaluation.search import Search
from allot.networks.policy import Policy


def show(name: str, scored: Callable[[np.ndarray], np.ndarray], tickets: np.ndarray) -> None:
    started, processor = time.perf_counter(), time.process_time()
    score = scored(tickets)["return"].mean()
    seconds, processor = (
        (now - then) / len(tickets) for now, then in ((time.perf_counter(), started), (time.process_time(), processor))
    )
    print(f"{name}: {score:.2f}, in {seconds:.2f} s a scenario ({processor:.2f} s of processor time)", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios")
    parser.add_argument("policies", nargs="+")
    parser.add_argument("--episodes", type=int, nargs="*", default=[1, 4000])
    parser.add_argument("--exact", type=float, nargs="*", default=[])
    options = parser.parse_args()
    torch.set_num_threads(1)
    policies = {path: Policy.load(path) for path in options.policies}
    first = policies[options.policies[0]]
    problem = problem_of(first, {"data": options.scenarios})
    tickets, rule = problem.source.unseen.tickets, as_tuned(problem, first.rules, first.rules["best"])
    guides = {path: PolicyGuide(policy) for path, policy in policies.items()} | {first.rules["best"]: RuleGuide(*rule)}
    for episodes in options.episodes:
        for name, guide in guides.items():
            show(f"{name}, search={episodes}", partial(play, problem, Search(problem, guide, episodes)), tickets)
    for seconds in options.exact:
        solve = partial(solve_exactly, problem, first.rules, seconds=seconds)
        show(f"exact={seconds:g}", lambda tickets, solve=solve: solve(tickets).episodes, tickets)


if __name__ == "__main__":
    main()
