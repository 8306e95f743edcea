"""The queue orders in use, with and without a cap on waiting, and those fitted to the log. None holds free units."""

import math
from itertools import product

import numpy as np

from allot.envs.kernels import Rng, kernel
from allot.problems.cluster import queue
from allot.problems.cluster.orders import F1, FCFS, FITTED, FORMULA, SAF, SJF, WFP3
from allot.problems.cluster.slurm_conf import SlurmPriority
from allot.problems.cluster.state import HOUR, NOBODY, State, World
from allot.problems.cluster.users import fair_share
from allot.problems.problem import Rule

MULTIFACTOR = FITTED + 1
CAPPED = 100  # added to the kind of an order
MOST_JOBS_RANKED = 1_000  # the oldest; Slurm's backfill also looks only at the head of a long queue

CLASSIC = (
    Rule("sjf", SJF, meaning="shortest time limit first"),
    Rule("saf", SAF, meaning="smallest time limit × size first"),
    Rule("wfp3", WFP3, meaning="largest (wait / time limit)³ × size first"),
    Rule("f1", F1, meaning="small, short and early jobs first, by a published formula"),
)
_CAPS = [(2.0**power,) for power in range(-2, 9)]
_POWERS = tuple(product((0, 0.25, 0.5, 1), [1], (-0.5, 0, 0.25, 0.5, 0.75, 1, 1.5, 2, 3, 6)))
FITTED_FORMULA = Rule(
    "fitted_formula",
    FITTED,
    parameter_names=("hours", "wide_factor", "width_weight", "share_weight"),
    bounds=((0.005, 200), (0, 3), (-12, 12), (-20, 20)),
    gentler=lambda row: (row[0] / 3, *row[1:]),
    meaning="first come, first served, after each job is moved in the queue by a time that its limit and size set",
)
MULTIFACTOR_PARAMETERS = ("size_hours", "fair_share_hours", "max_age_hours")
RULES = (
    Rule("fcfs", FCFS, meaning="first come, first served"),
    *CLASSIC,
    Rule(
        "formula",
        FORMULA,
        _POWERS,
        ("wait_power", "limit_power", "size_power"),
        meaning="a product of powers of the wait, the time limit and the size",
    ),
    *(
        Rule(
            f"{order.name}_capped",
            CAPPED + order.kind,
            _CAPS,
            ("cap_hours",),
            meaning=f"{order.meaning}, but jobs that have waited past a cap go before all others",
        )
        for order in CLASSIC
    ),
    Rule(
        "multifactor",
        MULTIFACTOR,
        parameter_names=MULTIFACTOR_PARAMETERS,
        bounds=((-48, 48), (0.02, 200), (24, 24 * 28)),
        meaning="Slurm's own priority: a sum of the job's age, its size and its user's fair share",
    ),
    FITTED_FORMULA,
)


def as_configured(priority: SlurmPriority) -> Rule:
    row = tuple(getattr(priority, name) for name in MULTIFACTOR_PARAMETERS)
    return Rule("slurm_conf", MULTIFACTOR, [row], MULTIFACTOR_PARAMETERS, meaning="the priority in your slurm.conf")


@kernel
def rule(state: State, world: World, kind: int, parameters: np.ndarray, rng: Rng) -> int:
    if kind == MULTIFACTOR:
        return 1 + _first_by_multifactor(state, world, parameters)
    order = kind % CAPPED
    if kind >= CAPPED:
        oldest = queue.first(state, FCFS, parameters)
        if state.pool.now - state.jobs[oldest].submit >= HOUR * parameters[0]:
            return 1 + oldest
    return 1 + queue.first(state, order, parameters)


@kernel
def _first_by_multifactor(state: State, world: World, parameters: np.ndarray) -> int:
    """Priorities are in hours of age. A negative weight of size favours small jobs."""
    pool, size_hours, fair_share_hours, max_age_hours = state.pool, parameters[0], parameters[1], parameters[2]
    best, highest, index = NOBODY, -math.inf, pool.first_queued
    for _ in range(min(pool.queued, MOST_JOBS_RANKED)):
        job = state.jobs[index]
        priority = min((pool.now - job.submit) / HOUR, max_age_hours) + size_hours * job.size / pool.capacity
        may_lead = priority + fair_share_hours > highest
        if may_lead and queue.may_go(state, job.size, job.estimate) and queue.holds(state, index):
            priority += fair_share_hours * fair_share(state, world, job.user)
            if priority > highest:
                best, highest = index, priority
        index = job.younger
    return queue.first(state, FCFS, parameters) if best == NOBODY else best
