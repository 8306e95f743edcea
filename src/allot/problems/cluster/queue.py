"""The waiting jobs, in a tree that finds the first in any order without reading them all.

Every job of the episode has a leaf, and leaves lie by size and then by estimate. Node n has the children 2n and 2n + 1,
and sums up the queued jobs below it. So it bounds their keys and says whether any could start. The jobs are also linked
from the oldest to the youngest, for an order that the tree cannot bound.
"""

import math
from typing import Any

import numpy as np

from allot.envs.kernels import Record, kernel
from allot.problems.cluster.orders import FCFS, lowest_key
from allot.problems.cluster.reservations import may_start
from allot.problems.cluster.state import NOBODY, State, size_class

ROOT = 1
NONE = 2**31 - 1  # the oldest and the smallest job of an empty node
MOST_JOBS = 2**24  # a job's number, with its size and estimate, fits the 53 bits of a float


@kernel
def lay_out(state: State) -> None:
    """Give each job its leaf, in an empty tree. The order only makes searches quick, so it may be rounded."""
    pool = state.pool
    pool.leaves = 1 << size_class(pool.jobs)
    for index in range(pool.jobs):
        job = state.jobs[index]
        size, length = int(256 * math.log(job.size)), int(1024 * math.log1p(job.estimate))
        state.scratch[index] = ((size << 15) + length) * MOST_JOBS + index
    sort(state.scratch[: pool.jobs])
    for place in range(pool.jobs):
        state.jobs[int(state.scratch[place]) % MOST_JOBS].leaf = pool.leaves + place
    for node in state.tree[: 2 * pool.leaves]:
        _empty(node)


@kernel
def add(state: State, index: int) -> None:
    pool, job = state.pool, state.jobs[index]
    job.older, job.younger = pool.last_queued, NOBODY
    if pool.last_queued == NOBODY:
        pool.first_queued = index
    else:
        state.jobs[pool.last_queued].younger = index
    pool.last_queued = index
    _fill_leaf(state, index)


@kernel
def remove(state: State, index: int) -> None:
    pool, job = state.pool, state.jobs[index]
    if job.older == NOBODY:
        pool.first_queued = job.younger
    else:
        state.jobs[job.older].younger = job.younger
    if job.younger == NOBODY:
        pool.last_queued = job.older
    else:
        state.jobs[job.younger].older = job.older
    _clear_leaf(state, index)


@kernel
def set_aside(state: State, index: int) -> None:
    """A job with a reservation is not found again until `put_back`."""
    state.set_aside[state.pool.set_aside] = index
    state.pool.set_aside += 1
    _clear_leaf(state, index)


@kernel
def put_back(state: State) -> None:
    for index in state.set_aside[: state.pool.set_aside]:
        _fill_leaf(state, index)
    state.pool.set_aside = 0


@kernel
def holds(state: State, index: int) -> bool:
    return 0 <= index < state.pool.jobs and state.tree[state.jobs[index].leaf].oldest == index


@kernel
def may_go(state: State, size: int, estimate: float) -> bool:
    """Any job may be next while there is a reservation to give. After that, only one that may start now."""
    return state.pool.reservations_left > 0 or may_start(state, size, estimate)


@kernel
def any_may_start(state: State) -> bool:
    """It spares handing out reservations that could keep no job from starting."""
    pool = state.pool
    if state.tree[ROOT].smallest > pool.free or not pool.profile_steps:
        return state.tree[ROOT].smallest <= pool.free
    left, pool.reservations_left = pool.reservations_left, 0
    found = first(state, FCFS, state.scratch)
    pool.reservations_left = left
    return found != NOBODY


@kernel
def first(state: State, order: int, parameters: np.ndarray, least_size: int = 1, most_size: int = NONE) -> int:
    """The first job in that order, of those sizes, that may go next; or NOBODY."""
    best, best_job = math.inf, NONE
    node, second_choice = ROOT, 0  # a bit for each level of the path: is this the second of the two children tried?
    bound = _bound(state, order, parameters, least_size, most_size, node)
    while True:
        if bound < (best, best_job):
            if node >= state.pool.leaves:
                best, best_job = bound
            else:
                left = _bound(state, order, parameters, least_size, most_size, 2 * node)
                right = _bound(state, order, parameters, least_size, most_size, 2 * node + 1)
                node, bound = (2 * node + 1, right) if right < left else (2 * node, left)
                second_choice <<= 1
                continue
        while second_choice & 1:
            node, second_choice = node >> 1, second_choice >> 1
        if node == ROOT:
            return NOBODY if best_job == NONE else best_job
        node, second_choice = node ^ 1, second_choice | 1
        bound = _bound(state, order, parameters, least_size, most_size, node)


@kernel
def _bound(
    state: State, order: int, parameters: np.ndarray, least_size: int, most_size: int, index: int
) -> tuple[float, Any]:
    """No job below the node comes before this key and number. At a leaf they are the job's own."""
    node, pool = state.tree[index], state.pool
    if node.largest < least_size or node.smallest > most_size or not may_go(state, node.smallest, node.shortest):
        return math.inf, NONE
    submit = state.jobs[node.oldest].submit
    lowest = lowest_key(order, parameters, pool, submit, node.shortest, node.smallest, node.largest)
    return lowest, np.int64(node.oldest)


@kernel
def _fill_leaf(state: State, index: int) -> None:
    job = state.jobs[index]
    leaf = state.tree[job.leaf]
    leaf.shortest, leaf.oldest, leaf.smallest, leaf.largest = job.estimate, index, job.size, job.size
    _sum_up(state.tree, job.leaf)


@kernel
def _clear_leaf(state: State, index: int) -> None:
    _empty(state.tree[state.jobs[index].leaf])
    _sum_up(state.tree, state.jobs[index].leaf)


@kernel
def _empty(node: Record) -> None:
    node.shortest, node.oldest, node.smallest, node.largest = math.inf, NONE, NONE, 0


@kernel
def _sum_up(tree: np.ndarray, leaf: int) -> None:
    index = leaf >> 1
    while index:
        node, left, right = tree[index], tree[2 * index], tree[2 * index + 1]
        node.shortest, node.oldest = min(left.shortest, right.shortest), min(left.oldest, right.oldest)
        node.smallest, node.largest = min(left.smallest, right.smallest), max(left.largest, right.largest)
        index >>= 1


@kernel
def sort(values: np.ndarray) -> None:
    """Shell's sort. Numba's own allocates, which a kernel may not."""
    gap = len(values)
    while gap > 1:
        gap = max(gap * 5 // 11, 1)
        for index in range(gap, len(values)):
            value, place = values[index], index
            while place >= gap and values[place - gap] > value:
                values[place] = values[place - gap]
                place -= gap
            values[place] = value
