"""The guards as prices on waiting, so that training rewards what a recommendation must keep."""

from collections.abc import Iterable

import numpy as np

from allot.envs.simulated import SimulatedEpisodes
from allot.metric import Guard, Metric
from allot.problems.cluster.state import HOUR, WIDE_SHARE

# Under today's way, each kind of waiting costs this share of what the objective does.
ANY_SHARE, WIDE_JOBS_SHARE, OVERDUE_SHARE = 0.5, 0.3, 0.5
DUE_QUANTILE = 0.95  # of today's waits; a job that has waited longer is overdue


def prices_for(today: SimulatedEpisodes, objective: Metric, guards: Iterable[Guard]) -> tuple[float, ...]:
    """A row of `PRICES`, from episodes that were played in today's way."""
    states = map(today.state_of, range(today.size))
    jobs = np.concatenate([state.jobs[: state.pool.jobs] for state in states])
    jobs = jobs[jobs["scored"]]
    waits, cost = jobs["start"] - jobs["submit"], objective.mean(today.by_lane())
    is_wide = jobs["size"] > WIDE_SHARE * today.simulation.world.capacities[jobs["partition"]]
    due_after = max(float(np.quantile(waits, DUE_QUANTILE)), HOUR)
    guarded = {guard.metric.name for guard in guards}

    def price(share: float, seconds: np.ndarray, *names: str) -> float:
        return share * cost / max(seconds.mean(), 1.0) if guarded.intersection(names) else 0.0

    return (
        price(ANY_SHARE, waits, "mean_wait", "utilisation"),
        price(WIDE_JOBS_SHARE, waits * is_wide, "wait_wide", "wait_large"),
        price(OVERDUE_SHARE, (waits - due_after).clip(0), "p95_wait", "p99_wait", "longest_wait"),
        due_after,
    )
