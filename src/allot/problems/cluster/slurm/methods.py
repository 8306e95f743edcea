"""How Slurm can be made to follow each order: by weights, by a site factor set at submission, or by a script."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

from allot.problems.cluster.orders import F1, FCFS, FITTED, FORMULA, SAF, SJF, WFP3
from allot.problems.cluster.rules import CAPPED, MULTIFACTOR
from allot.problems.cluster.settings import ClusterSettings
from allot.problems.cluster.slurm.machine import Machine
from allot.problems.cluster.state import DAY, HOUR

YEAR = int(365 * DAY)  # Slurm's backfill also takes a job with no limit to run so long

# The keys of `orders.py`, as text for the exported files. The smallest goes first. Those that job_submit.lua uses are
# valid in both Lua and Python.
_DELAY = "HOUR * hours * (length * (1 + (wide_factor - 1) * width) + width_weight * width + share_weight * share)"
_SIZE_TERM = "-HOUR * size_hours * share"
_KEYS = {
    SJF: "limit",
    SAF: "limit * size",
    WFP3: "-((wait / limit) ** 3) * size",
    # Its clock starts with the log, and a wait counts for less as that runs on. So it is held at the log's end.
    F1: "log10(limit) * size + 870 * log10(max(LOG_SPAN - wait, 1))",
    FORMULA: "limit_power * log(limit) + size_power * log(size) - wait_power * log(wait + 60)",
    FITTED: f"{_DELAY} - wait",
    MULTIFACTOR: f"{_SIZE_TERM} - HOUR * fair_share_hours * fair_share - min(wait, HOUR * max_age_hours)",
}
# Limit × size can exceed 32 bits. Its logarithm, in these steps, fits and still tells 25,000,001 from 25,000,000.
_STEPS_IN_LOGARITHM = 25_000_000


@dataclass(frozen=True)
class Weights:
    """Of Slurm's multifactor priority. A point is a second of age, so the weight of age is also its maximum."""

    age: int = 0
    size: int = 0  # negative where small jobs are favoured
    fair_share: int = 0


@dataclass(frozen=True)
class Method:
    weights: Weights
    penalty: str | None = None  # the points that job_submit.lua takes off
    key: str | None = None  # by which rank_jobs.py sorts
    cap: float | None = None  # jobs that have waited so long go first in it
    uses_fair_share: bool = False


def method_for(kind: int, parameters: Mapping[str, float], settings: ClusterSettings, machine: Machine) -> Method:
    if kind == FCFS:  # a cap changes nothing in it
        return Method(Weights(age=YEAR))
    own_cap = parameters["cap_hours"] * HOUR if kind >= CAPPED else math.inf
    cap = min(own_cap, settings.max_wait or math.inf)
    if cap < math.inf:
        return Method(Weights(), key=_KEYS[kind % CAPPED], cap=cap, uses_fair_share=kind == MULTIFACTOR)
    if kind == FITTED:
        return Method(Weights(age=YEAR), penalty=_DELAY)
    if kind in (SJF, SAF):
        return Method(Weights(), penalty=f"{_STEPS_IN_LOGARITHM} * log({_KEYS[kind]})")
    if kind == MULTIFACTOR:
        return _multifactor(parameters, machine)
    return Method(Weights(), key=_KEYS[kind])


def _multifactor(parameters: Mapping[str, float], machine: Machine) -> Method:
    weights = Weights(
        age=60 * round(60 * parameters["max_age_hours"]),  # Slurm keeps PriorityMaxAge in whole minutes
        size=round(HOUR * parameters["size_hours"]),
        fair_share=round(HOUR * parameters["fair_share_hours"]),
    )
    if machine.is_one_pool_of_processors:
        return Method(weights, uses_fair_share=True)
    # Slurm's own size factor knows neither GPUs nor partitions.
    return Method(replace(weights, size=0), penalty=_SIZE_TERM, uses_fair_share=True)
