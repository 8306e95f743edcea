"""What a policy sees: the pool, and a candidate for holding and for the shortest and the oldest job of each size class.

It is all what a scheduler knows: sizes, estimates, waits, the running jobs, past arrivals and past run times. With a
guide, the fitted formula's choice is a candidate too, and the only one if that job is overdue. The work for one
decision follows the number of size classes, not the depth of the queue.
"""

import math
from typing import NamedTuple

import numpy as np

from allot.envs.interface import Spec
from allot.envs.kernels import Record, bound, kernel, write
from allot.problems.cluster import queue
from allot.problems.cluster.orders import FCFS, FITTED, SJF, lowest_key
from allot.problems.cluster.reservations import earliest_start
from allot.problems.cluster.simulator import can_hold
from allot.problems.cluster.state import DAY, HOLD, HOUR, NOBODY, WIDE_SHARE, State, World, size_class, weight

# In the order in which they are written below. Each is shifted and scaled to lie near -1 to 1.
CONTEXT = (
    "free_share",
    "queue_length",
    "queue_weight",
    "queue_area",
    "backlog",
    "next_release",
    "last_release",
    "recent_gap",
    "quiet_time",
    "recent_weight",
    "usual_load",
    "usual_gap",
    "blocked_queue",
    "blocked_demand",
    "has_reservation",
    "reservation_in",
    "running_jobs",
    "hour_sine",
    "hour_cosine",
)
FEATURES = (
    "is_hold",
    "fits",
    "log_size",
    "size",
    "share_left",
    "log_units_left",
    "relative_estimate",
    "estimate",
    "weight",
    "density",
    "wait",
    "share_of_max_wait",
    "starts_in",
    "estimate_over_next_release",
    "arrivals_while_running",
    "demand_too_large_after",
    "blocked_demand",
    "blocked_queue",
    "rival_delay",
    "fills_pool",
)
GUIDED_FEATURES = (
    "is_guides_choice",
    "behind_guides_choice",
    "is_wide",
    "share_of_due_time",
    "oldest_share_of_due_time",
    "likely_run",
    "likely_share_of_estimate",
    "users_share_of_estimate",
)
FIRST_GUIDED = len(FEATURES)
TINY = 1e-12


def spec_for(capacity: int, guided: bool) -> Spec:
    """The slots are holding, and two jobs for each size class. The class in which jobs stop fitting counts twice."""
    slots = 1 + 2 * (size_class(capacity) + 2)
    return (
        Spec.named(CONTEXT, slots + 1, FEATURES + GUIDED_FEATURES) if guided else Spec.named(CONTEXT, slots, FEATURES)
    )


class Outlook(NamedTuple):
    """What candidates are measured against."""

    queue_weight: float
    demand: float  # the weight of a usual arrival
    gap: float  # between arrivals
    next_release: float  # seconds from now
    best_density: float  # of the listed jobs: weight for each unit-second
    rival_weight: float  # of the densest listed job that does not fit; 0 if all do
    rival_start: float  # seconds from now
    rival_spare: int


@kernel
def observe(state: State, world: World, context: np.ndarray, candidates: np.ndarray, moves: np.ndarray) -> None:
    choice = queue.first(state, FITTED, world.guide) if len(world.guide) else NOBODY
    is_overdue = choice != NOBODY and state.pool.now - state.jobs[choice].submit > world.prices[0].due_after
    listed = 1 if is_overdue else _shortlist(state, world, moves)
    if choice != NOBODY and not _is_among(1 + choice, moves[1:listed]):
        moves[listed] = 1 + choice
        listed += 1
    outlook = _describe_pool(state, world, moves[1:listed], context)
    if can_hold(state, world):
        moves[0] = HOLD
    candidates[0, :] = 0.0
    candidates[0, 0] = 2.0
    for slot in range(1, listed):
        _describe_job(state, world, outlook, state.jobs[moves[slot] - 1], candidates[slot])
        if choice != NOBODY:
            _describe_beside_guide(state, world, moves[slot] - 1, choice, candidates[slot, FIRST_GUIDED:])
    bound(context)
    bound(candidates[:listed])


@kernel
def _shortlist(state: State, world: World, moves: np.ndarray) -> int:
    """Fill the slots after the first, and return where they end. Without backfilling only jobs that fit are listed."""
    pool = state.pool
    listed, least = 1, 1
    largest = pool.capacity if world.reservations and pool.reservations_left else pool.free
    while least <= largest:
        index = size_class(least)
        most = min(1 << index, pool.free if least <= pool.free else largest)
        shortest = queue.first(state, SJF, state.scratch, least, most) if state.classes[index].queued else NOBODY
        if shortest != NOBODY:
            moves[listed] = 1 + shortest
            listed += 1
            oldest = (
                queue.first(state, FCFS, state.scratch, least, most) if state.classes[index].queued > 1 else shortest
            )
            if oldest != shortest:
                moves[listed] = 1 + oldest
                listed += 1
        least = most + 1
    return listed


@kernel
def _describe_pool(state: State, world: World, listed: np.ndarray, context: np.ndarray) -> Outlook:
    pool, capacity = state.pool, state.pool.capacity
    queue_weight = queue_area = demand = TINY
    for sizes in state.classes:
        queue_weight, queue_area, demand = queue_weight + sizes.weight, queue_area + sizes.area, demand + sizes.demand
    best_density, rival_density, rival_weight, rival_size = TINY, 0.0, 0.0, 0
    for move in listed:
        job = state.jobs[move - 1]
        density = _density(job, world)
        best_density = max(best_density, density)
        if job.size > pool.free and density > rival_density:
            rival_density, rival_weight, rival_size = density, weight(job.estimate, world), job.size
    rival_start, rival_spare = earliest_start(state.estimated_ends, pool, rival_size)

    quiet = pool.now - pool.last_arrival
    gap, recent_gap = pool.usual_gap + quiet / 32 + 1, pool.recent_gap + quiet / 4 + 1
    next_release = state.estimated_ends[pool.running - 1].time - pool.now if pool.running else 0.0
    last_release = state.estimated_ends[0].time - pool.now if pool.running else 0.0
    backlog = max(pool.committed - (capacity - pool.free) * pool.now, 0.0) / capacity
    blocked_queue, blocked_demand = _weights_above(state, pool.free)
    hour = 2 * math.pi * ((world.origin + pool.now) % DAY) / DAY
    write(
        context,
        (
            3.0 * pool.free / capacity - 1.5,
            math.log(pool.queued) - 1.0,
            _log_ratio(queue_weight, demand),
            _log_ratio(queue_area / capacity, gap) - 1.0,
            _log_ratio(backlog + 1, gap),
            _log_ratio(next_release + 1, gap),
            _log_ratio(last_release + 1, gap) - 1.0,
            2.0 * _log_ratio(recent_gap, gap),
            _log_ratio(quiet + 1, gap),
            _log_ratio(pool.recent_weight, demand),
            2.0 * _log_ratio(pool.usual_area / capacity, gap),
            _log_ratio(gap, 600.0),
            2.0 * blocked_queue / queue_weight,
            3.0 * blocked_demand / demand,
            2.0 * (pool.reserved != NOBODY),
            0.5 * math.log1p((pool.reserved_at - pool.now) / gap),
            0.5 * math.log(pool.running + 1),
            math.sin(hour),
            math.cos(hour),
        ),
    )
    return Outlook(
        queue_weight, demand, gap, next_release, best_density, rival_weight, rival_start - pool.now, rival_spare
    )


@kernel
def _describe_job(state: State, world: World, outlook: Outlook, job: Record, row: np.ndarray) -> None:
    pool, own_weight = state.pool, weight(job.estimate, world)
    fits, wait = job.size <= pool.free, pool.now - job.submit
    starts_in, left = 0.0, pool.free - job.size
    if not fits:
        start, left = earliest_start(state.estimated_ends, pool, job.size)
        starts_in = start - pool.now
    # Those who fit without this job and not with it. They wait until it, or another, ends.
    queued_before, demand_before = _weights_above(state, left + job.size)
    queued_after, demand_after = _weights_above(state, left)
    blocked_demand = demand_after - demand_before
    blocked_queue = max(queued_after - queued_before - own_weight * (job.size > left), 0.0)
    arrivals = job.estimate / outlook.gap
    rival_delay = max(job.estimate - outlook.rival_start, 0.0) * fits * (job.size > outlook.rival_spare)
    write(
        row,
        (
            0.0,  # is this holding?
            2.0 * fits,
            0.6 * math.log(job.size / pool.capacity) + 1.5,
            3.0 * job.size / pool.capacity,
            3.0 * left / pool.capacity - 1.0,
            0.6 * math.log1p(left) - 1.0,
            0.5 * (math.log(job.estimate) - pool.usual_log_estimate),
            _log_ratio(job.estimate, 600.0),
            _log_ratio(own_weight, outlook.queue_weight) + 1.0,
            _log_ratio(_density(job, world), outlook.best_density) + 1.0,
            0.5 * math.log1p(wait / job.estimate),
            2.0 * wait / world.max_wait,
            0.5 * math.log1p(starts_in / job.estimate),
            _log_ratio(job.estimate, outlook.next_release + 1),
            0.5 * math.log(arrivals),
            3.0 * demand_after / outlook.demand,
            0.25 * math.log1p(blocked_demand * arrivals / own_weight),
            0.4 * math.log1p(blocked_queue / own_weight),
            0.4 * math.log1p(outlook.rival_weight * rival_delay / (own_weight * (outlook.rival_start + 1))),
            2.0 * (job.size == pool.free),
        ),
    )


@kernel
def _describe_beside_guide(state: State, world: World, index: int, choice: int, row: np.ndarray) -> None:
    pool, job = state.pool, state.jobs[index]
    user, due_after = state.users[job.user], world.prices[0].due_after
    behind = _guides_key(state, world, job) - _guides_key(state, world, state.jobs[choice])
    likely_run = min(math.exp(user.log_run), job.estimate) if user.finished else job.estimate
    write(
        row,
        (
            3.0 * (index == choice),
            math.log1p(behind / (HOUR * world.guide[0])),
            1.5 * (job.size > WIDE_SHARE * pool.capacity),
            2.0 * (pool.now - job.submit) / due_after,
            2.0 * (pool.now - state.jobs[pool.first_queued].submit) / due_after,
            _log_ratio(likely_run, 600.0),
            _log_ratio(likely_run, job.estimate),
            0.4 * user.log_share_of_estimate,
        ),
    )


@kernel
def _guides_key(state: State, world: World, job: Record) -> float:
    return lowest_key(FITTED, world.guide, state.pool, job.submit, job.estimate, job.size, job.size)


@kernel
def _is_among(move: int, moves: np.ndarray) -> bool:
    for other in moves:  # noqa: SIM110  (a kernel cannot make a generator)
        if other == move:
            return True
    return False


@kernel
def _weights_above(state: State, units: int) -> tuple[float, float]:
    """The weight in the queue, and that of a usual arrival, in the size classes that need more units."""
    queued = demand = 0.0
    for sizes in state.classes[size_class(units + 1) :]:
        queued, demand = queued + sizes.weight, demand + sizes.demand
    return queued, demand


@kernel
def _density(job: Record, world: World) -> float:
    return weight(job.estimate, world) / (job.estimate * job.size)


@kernel
def _log_ratio(value: float, unit: float) -> float:
    return 0.4 * math.log(max(value, TINY) / unit)
