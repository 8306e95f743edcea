"""Both sides of a check of `allot export format=slurm`: the exported files, and the order of the replay's kernels."""

from collections.abc import Iterable, Mapping, Sequence
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from allot.envs.simulator import lane_of
from allot.evaluation.rule_book import RuleBook
from allot.problems.cluster import queue, rules, users
from allot.problems.cluster.state import NOBODY, WEEK, World, allocate
from allot.problems.registry import defaults_of

KINDS = {rule.name: rule.kind for rule in rules.RULES}
# As tuned on KTH's log.
PARAMETERS: dict[str, dict[str, float]] = {name: {} for name in KINDS} | {
    "formula": {"wait_power": 1.0, "limit_power": 1.0, "size_power": -0.5},
    "sjf_capped": {"cap_hours": 16.0},
    "saf_capped": {"cap_hours": 8.0},
    "wfp3_capped": {"cap_hours": 32.0},
    "f1_capped": {"cap_hours": 4.0},
    "multifactor": {"size_hours": 29.79, "fair_share_hours": 50.28, "max_age_hours": 406.0},
    "fitted_formula": {"hours": 7.477, "wide_factor": 1.654, "width_weight": 6.428, "share_weight": -6.586},
}


class Queued(NamedTuple):
    submit: float
    limit: float
    size: int
    user: int = 0


class Ran(NamedTuple):
    start: float
    end: float
    size: int
    user: int


def rule_book(
    recommended: str,
    pools: Sequence[Mapping[str, Any]],
    parameters: Mapping[str, Mapping[str, float]] = PARAMETERS,
    **settings: Any,
) -> RuleBook:
    """What an evaluation would have saved."""
    facts = {"pools": list(pools), "longest_limit": 216_000.0, "span": 52 * WEEK}
    tuned = {"parameters": dict(parameters), "recommended": recommended, "deployment": facts}
    return RuleBook(defaults_of("cluster") | {"data": "jobs.txt"} | settings, tuned, None, ())


def replayed_order(
    rule: str,
    parameters: Mapping[str, float],
    jobs: Sequence[Queued],
    capacity: int,
    now: float,
    history: Iterable[Ran] = (),
    user_count: int = 1,
) -> list[int]:
    """The indices of the jobs, which are in order of arrival, as the rule picks them. Kernels run uncompiled here."""
    world = World(**dict.fromkeys(World._fields))._replace(
        capacities=np.array([capacity]), reservations=1, usage_half_life=WEEK
    )
    # Uncompiled, `size` of a NumPy record is its number of elements, so the jobs are plain objects.
    records = [SimpleNamespace(submit=job.submit, estimate=job.limit, size=job.size, user=job.user) for job in jobs]
    state = lane_of(allocate(1, len(jobs), world, user_count), 0)._replace(jobs=records)
    pool = state.pool
    pool.jobs, pool.capacity, pool.reservations_left = len(jobs), capacity, 1
    pool.first_queued = pool.last_queued = NOBODY
    for ran in history:  # one after another
        job = SimpleNamespace(size=ran.size, user=ran.user, run=ran.end - ran.start, estimate=ran.end - ran.start)
        pool.now = ran.start
        users.note_start(state, world, job)
        pool.now = ran.end
        users.note_end(state, world, job)

    pool.now = now
    queue.lay_out(state)
    for index in range(len(jobs)):
        queue.add(state, index)
    order, row = [], np.array(list(parameters.values()))
    while len(order) < len(jobs):
        pool.queued = len(jobs) - len(order)
        order.append(int(rules.rule(state, world, KINDS[rule], row, np.zeros(1, np.uint64))) - 1)
        queue.remove(state, order[-1])
    return order
