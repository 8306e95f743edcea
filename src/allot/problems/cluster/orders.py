"""Queue orders. The job with the smallest key goes first, and ties go to the older."""

import math

import numpy as np

from allot.envs.kernels import Record, kernel
from allot.problems.cluster.state import HOUR

FCFS, SJF, SAF, WFP3, F1, FORMULA, FITTED = range(7)
SHORTEST_LIMIT = 60.0  # Slurm counts limits in minutes


@kernel
def lowest_key(
    order: int, parameters: np.ndarray, pool: Record, submit: float, estimate: float, smallest: int, largest: int
) -> float:
    """Of all jobs that are no older, no shorter and of those sizes. For one size, it is that job's key.

    That is what lets the queue pass over whole branches of its tree.
    """
    lowest = _key(order, parameters, pool, submit, estimate, smallest)
    if largest != smallest:
        lowest = min(lowest, _key(order, parameters, pool, submit, estimate, largest))
    if order == FITTED:  # with this term in it, the key would not be monotonic in size
        share_weight = HOUR * parameters[0] * parameters[3] / pool.capacity
        lowest += min(share_weight * smallest, share_weight * largest)
    return lowest


@kernel
def _key(order: int, parameters: np.ndarray, pool: Record, submit: float, estimate: float, size: int) -> float:
    """No key falls with a later submit time or a longer estimate, and each is monotonic in size."""
    if order == FCFS:
        return 0.0
    if order == SJF:
        return estimate
    if order == SAF:
        return estimate * size
    if order == WFP3:
        return -(((pool.now - submit) / estimate) ** 3) * size
    if order == F1:
        return math.log10(estimate) * size + 870.0 * math.log10(max(submit, 1.0))
    if order == FORMULA:
        wait_power, limit_power, size_power = parameters[0], parameters[1], parameters[2]
        wait = pool.now - submit
        return limit_power * math.log(estimate) + size_power * math.log(size) - wait_power * math.log(wait + 60.0)
    hours, wide_factor, width_weight = parameters[0], parameters[1], parameters[2]
    length = math.log(max(estimate, SHORTEST_LIMIT) / HOUR)
    width = math.log(size) / math.log(max(pool.capacity, 2))
    return submit + HOUR * hours * (length * (1.0 + (wide_factor - 1.0) * width) + width_weight * width)
