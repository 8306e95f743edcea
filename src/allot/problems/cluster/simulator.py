"""The replay of a queue on a pool of identical units, with backfilling.

Action: name the next job or, without a guide, hold the free units. A job starts if it may, or gets a reservation.
Reward: minus the slowdown, or the wait, that the queue gathers, for each job of the episode. In training, waiting also
has prices that stand for the guards.
End: every job has started, so an episode pays for all that it has put off.

Time moves from moment to moment (jobs end or arrive), and passes those at which no job could start.
"""

import math

import numpy as np

from allot.envs.kernels import Record, Rng, kernel
from allot.problems.cluster import queue, reservations, users
from allot.problems.cluster.instances import generate, load
from allot.problems.cluster.measures import measure, slowdown
from allot.problems.cluster.orders import FCFS
from allot.problems.cluster.state import HOLD, NOBODY, WIDE_SHARE, State, World, size_class, weight


@kernel
def reset(state: State, world: World, ticket: Record, rng: Rng) -> None:
    if ticket.level < len(world.loads):
        generate(state, world, world.loads[ticket.level], ticket.randomised, rng)
    else:
        load(state, world, world.windows[ticket.key], ticket.randomised, rng)
    state.pool.arrived = state.pool.set_aside = 0
    queue.lay_out(state)
    _open_partition(state, world)
    _next_moment(state, world, math.inf)
    while not queue.any_may_start(state):
        if state.pool.arrived == state.pool.partition_end and not state.pool.queued:
            _open_partition(state, world)
        _next_moment(state, world, math.inf)


@kernel
def step(state: State, world: World, move: int, rng: Rng) -> tuple[float, bool]:
    """Make the move, then go on to the next choice. Overdue jobs go first, and leave none."""
    pool = state.pool
    cost, index = 0.0, move - 1
    if move == HOLD or not _may_be_next(state, index):
        index = NOBODY if pool.running else pool.first_queued
    while True:
        if index == NOBODY:
            due = state.jobs[pool.first_queued].submit + world.max_wait if pool.queued else math.inf
            cost += _next_moment(state, world, due if move == HOLD and due > pool.now else math.inf)
        elif reservations.may_start(state, state.jobs[index].size, state.jobs[index].estimate):
            cost += _start(state, world, index)
        elif world.reservations:
            reservations.reserve(state, world, index)
            if world.reservations > 1:
                queue.set_aside(state, index)
        else:
            index = NOBODY
            continue
        if pool.arrived == pool.partition_end and not pool.queued:
            if pool.arrived == pool.jobs:
                return -cost / pool.jobs, True
            _open_partition(state, world)
        index = queue.first(state, FCFS, state.scratch) if queue.any_may_start(state) else NOBODY
        has_choice = pool.queued > 1 or not len(world.guide)
        if index != NOBODY and has_choice and pool.now < state.jobs[index].submit + world.max_wait:
            return -cost / pool.jobs, False


@kernel
def can_hold(state: State, world: World) -> bool:
    """Only while a job runs: on an empty pool a scheduler cannot know that anything more will happen.

    A guided policy never holds. Holding puts costs off beyond what learning can see, and so starves long jobs.
    """
    return state.pool.running > 0 and not len(world.guide)


@kernel
def potential(state: State, world: World) -> float:
    """Minus the cost that the running jobs have made certain, to queued jobs and to those still to arrive.

    A long job that fills the pool is then blamed when it starts, and not hours of decisions later.
    """
    pool = state.pool
    if not world.in_training or not pool.running:
        return 0.0
    cost = 0.0
    for job in state.jobs[pool.first_queued if pool.queued else pool.arrived : pool.partition_end]:
        if job.submit >= state.ends[0].time:
            break
        if job.start == math.inf and job.size > pool.free:
            delay = reservations.earliest_start(state.ends, pool, job.size)[0] - max(job.submit, pool.now)
            cost += max(delay, 0.0) * _cost_rate(state, world, job)
    return -cost / pool.jobs


@kernel
def report(state: State, world: World, metrics: np.ndarray) -> float:
    return measure(state.jobs[: state.pool.jobs], state.pool.opens, world.capacities, state.scratch, metrics)


@kernel
def _open_partition(state: State, world: World) -> None:
    """The clock goes back, for the partition of the next job."""
    pool = state.pool
    partition = state.jobs[pool.arrived].partition
    pool.partition_end = pool.overdue_end = pool.arrived
    while pool.partition_end < pool.jobs and state.jobs[pool.partition_end].partition == partition:
        pool.partition_end += 1
    pool.capacity = pool.free = world.capacities[partition]
    pool.queued = pool.running = pool.overdue = 0
    pool.first_queued = pool.last_queued = NOBODY
    pool.now, pool.last_arrival = pool.opens, state.jobs[pool.arrived].submit
    pool.cost_rate = pool.committed = pool.recent_gap = pool.usual_gap = 0.0
    pool.recent_weight = pool.usual_log_estimate = pool.usual_area = 0.0
    for sizes in state.classes:
        sizes.queued, sizes.weight, sizes.area, sizes.demand = 0, 0.0, 0.0, 0.0
    users.forget_all(state)


@kernel
def _may_be_next(state: State, index: int) -> bool:
    return queue.holds(state, index) and queue.may_go(state, state.jobs[index].size, state.jobs[index].estimate)


@kernel
def _start(state: State, world: World, index: int) -> float:
    """Returns what the job's cost differs by from what it gathered while it waited, apart from a slowdown of 1."""
    pool, job = state.pool, state.jobs[index]
    job.start = pool.now
    queue.remove(state, index)
    _count_in_queue(state, world, job, -1)
    if index < pool.overdue_end:
        pool.overdue -= 1
    _occupy(state, world, index)
    reservations.note_start(state, job)
    return slowdown(job) - 1.0 - (job.start - job.submit) * weight(job.run, world) if world.by_slowdown else 0.0


@kernel
def _occupy(state: State, world: World, index: int) -> None:
    pool, job = state.pool, state.jobs[index]
    _insert(state.ends, pool.running, job.start + job.run, index, job.size)
    _insert(state.estimated_ends, pool.running, job.start + job.estimate, index, job.size)
    pool.running += 1
    pool.free -= job.size
    pool.committed += job.size * (job.start + job.estimate)
    users.note_start(state, world, job)


@kernel
def _next_moment(state: State, world: World, latest: float) -> float:
    """Wait for the next end or arrival, free the finished jobs and queue the new ones. Returns the wait's cost."""
    pool = state.pool
    moment = min(latest, state.ends[pool.running - 1].time) if pool.running else latest
    if pool.arrived < pool.partition_end:
        moment = min(moment, max(state.jobs[pool.arrived].submit, pool.now))
    cost = pool.cost_rate * (moment - pool.now) + (_overdue_cost(state, world, moment) if world.in_training else 0.0)
    pool.now = moment
    queue.put_back(state)
    reservations.clear(state, world)
    while pool.running and state.ends[pool.running - 1].time <= moment:
        pool.running -= 1
        index = state.ends[pool.running].job
        _withdraw(state.estimated_ends, pool.running, index)
        job = state.jobs[index]
        pool.free += job.size
        pool.committed -= job.size * (job.start + job.estimate)
        users.note_end(state, world, job)
    while pool.arrived < pool.partition_end and state.jobs[pool.arrived].submit <= moment:
        job = state.jobs[pool.arrived]
        if job.start < math.inf:  # it is still running from before the replay
            _occupy(state, world, pool.arrived)
        else:
            queue.add(state, pool.arrived)
            _count_in_queue(state, world, job, 1)
        pool.arrived += 1
        _remember_arrival(state, world, job)
    return cost


@kernel
def _overdue_cost(state: State, world: World, moment: float) -> float:
    """Up to that moment. Jobs come due in the order in which they arrived."""
    pool, prices = state.pool, world.prices[0]
    seconds = pool.overdue * (moment - pool.now)
    while pool.overdue_end < pool.arrived and state.jobs[pool.overdue_end].submit + prices.due_after <= moment:
        job = state.jobs[pool.overdue_end]
        if job.start == math.inf:
            seconds += moment - max(job.submit + prices.due_after, pool.now)
            pool.overdue += 1
        pool.overdue_end += 1
    return prices.overdue * seconds


@kernel
def _cost_rate(state: State, world: World, job: Record) -> float:
    if not world.in_training:
        return weight(job.run, world)
    prices, is_wide = world.prices[0], job.size > WIDE_SHARE * state.pool.capacity
    return weight(job.run, world) + prices.any + (prices.wide if is_wide else 0.0)


@kernel
def _count_in_queue(state: State, world: World, job: Record, change: int) -> None:
    """Sums go back to exactly zero with their last job, so that rounding errors do not build up."""
    pool, sizes = state.pool, state.classes[size_class(job.size)]
    pool.queued += change
    pool.cost_rate = (pool.cost_rate + change * _cost_rate(state, world, job)) * (pool.queued > 0)
    sizes.queued += change
    sizes.weight = (sizes.weight + change * weight(job.estimate, world)) * (sizes.queued > 0)
    sizes.area = (sizes.area + change * job.estimate * job.size) * (sizes.queued > 0)


@kernel
def _remember_arrival(state: State, world: World, job: Record) -> None:
    pool = state.pool
    gap, own_weight = job.submit - pool.last_arrival, weight(job.estimate, world)
    quickly, slowly = 1.0 / min(pool.arrived, 4), 1.0 / min(pool.arrived, 32)
    pool.last_arrival = job.submit
    pool.recent_gap += quickly * (gap - pool.recent_gap)
    pool.usual_gap += slowly * (gap - pool.usual_gap)
    pool.recent_weight += quickly * (own_weight - pool.recent_weight)
    pool.usual_log_estimate += slowly * (math.log(job.estimate) - pool.usual_log_estimate)
    pool.usual_area += slowly * (job.estimate * job.size - pool.usual_area)
    for sizes in state.classes:
        sizes.demand *= 1.0 - slowly
    state.classes[size_class(job.size)].demand += slowly * own_weight


@kernel
def _insert(releases: np.ndarray, count: int, time: float, job: int, size: int) -> None:
    place = count
    while place and releases[place - 1].time < time:
        releases[place] = releases[place - 1]
        place -= 1
    releases[place].time, releases[place].job, releases[place].size = time, job, size


@kernel
def _withdraw(releases: np.ndarray, last: int, job: int) -> None:
    place = last
    while releases[place].job != job:
        place -= 1
    for later in range(place, last):
        releases[later] = releases[later + 1]
