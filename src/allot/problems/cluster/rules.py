"""The queue orders in use, and a priority formula tuned on the training jobs. None of them ever holds free units."""

from itertools import product

import numpy as np

from allot.envs.kernels import Rng, kernel
from allot.problems.cluster import queue
from allot.problems.cluster.orders import F1, FCFS, FORMULA, FORMULA_PARAMETERS, SAF, SJF, WFP3
from allot.problems.cluster.state import State, World
from allot.problems.problem import Rule

_POWERS = tuple(product((0, 0.25, 0.5, 1), [1], (-0.5, 0, 0.25, 0.5, 0.75, 1, 1.5, 2, 3, 6)))
RULES = (
    Rule("fcfs", FCFS),
    Rule("sjf", SJF),
    Rule("saf", SAF),
    Rule("wfp3", WFP3),
    Rule("f1", F1),
    Rule("formula", FORMULA, _POWERS, FORMULA_PARAMETERS),
)


@kernel
def rule(state: State, world: World, kind: int, parameters: np.ndarray, rng: Rng) -> int:
    return 1 + queue.first(state, kind, parameters)
