"""How a replay went for the jobs that it scores."""

import math

import numpy as np

from allot.compiling import compiled
from allot.envs.kernels import OPTIONS, Record, kernel, write
from allot.metric import Metric
from allot.problems.cluster.queue import sort
from allot.problems.cluster.state import SHORT_RUN, WIDE_SHARE


def _wait(name: str, meaning: str) -> Metric:
    return Metric(name, higher_is_better=False, is_duration=True, meaning=meaning)


METRICS = (
    Metric(
        "bounded_slowdown",
        higher_is_better=False,
        meaning="a job's wait plus its run, over its run of at least 10 s; 1 means no wait. It is the mean over jobs",
    ),
    _wait("mean_wait", "from a job's arrival to its start, on average"),
    _wait("p95_wait", "19 jobs in 20 wait no longer"),
    _wait("p99_wait", "99 jobs in 100 wait no longer"),
    _wait("longest_wait", "that of the unluckiest job"),
    _wait("wait_wide", "the mean wait of jobs that take over a quarter of the pool"),
    Metric(
        "utilisation", is_share=True, meaning="the share of the pool in use, from the first arrival to the last end"
    ),
    _wait("wait_single", "the mean wait of jobs that take one unit"),
    _wait("wait_small", "the same for jobs that take up to an eighth of the pool"),
    _wait("wait_medium", "up to half"),
    _wait("wait_large", "over half"),
)


@compiled(**OPTIONS)
def measure(jobs: np.ndarray, opens: float, capacities: np.ndarray, scratch: np.ndarray, metrics: np.ndarray) -> float:
    """Write `METRICS`, and return the mean of 1 / slowdown. A group of sizes with no job has no mean wait."""
    count, total_slowdown, score = 0, 0.0, 0.0
    for job in jobs:
        if job.scored:
            scratch[count] = job.start - job.submit
            count, total_slowdown, score = count + 1, total_slowdown + slowdown(job), score + 1.0 / slowdown(job)
    waits = scratch[:count]
    sort(waits)
    write(
        metrics,
        (
            total_slowdown / count,
            _mean_wait(jobs, capacities, 0.0, 1.0),
            waits[math.ceil(0.95 * count) - 1],
            waits[math.ceil(0.99 * count) - 1],
            waits[count - 1],
            _mean_wait(jobs, capacities, WIDE_SHARE, 1.0),
            _utilisation(jobs, opens, capacities),
            _mean_wait(jobs, capacities, 0.0, 0.0, 1),
            _mean_wait(jobs, capacities, 0.0, 0.125, 2),
            _mean_wait(jobs, capacities, 0.125, 0.5, 2),
            _mean_wait(jobs, capacities, 0.5, 1.0, 2),
        ),
    )
    return score / count


@kernel
def slowdown(job: Record) -> float:
    return max(1.0, (job.start - job.submit + job.run) / max(job.run, SHORT_RUN))


@kernel
def _mean_wait(jobs: np.ndarray, capacities: np.ndarray, above: float, up_to: float, least_size: int = 1) -> float:
    """Of the jobs that take such a share of their pool. A share of less than one unit counts as one."""
    total, count = 0.0, 0
    for job in jobs:
        capacity = capacities[job.partition]
        if job.scored and job.size >= least_size and above * capacity < job.size <= max(up_to * capacity, 1.0):
            total, count = total + job.start - job.submit, count + 1
    return total / count if count else math.nan


@kernel
def _utilisation(jobs: np.ndarray, opens: float, capacities: np.ndarray) -> float:
    area, last_end = 0.0, opens
    for job in jobs:
        if job.start + job.run > opens:
            area += job.size * min(job.run, job.start + job.run - opens)
            last_end = max(last_end, job.start + job.run)
    units = 0
    for capacity in capacities:
        units += capacity
    return area / units / (last_end - opens)
