"""The replay of a queue on a pool of identical units, with EASY backfilling.

Action: name the next job, or hold the free units. A job that fits starts; one that does not gets the reservation.
Reward: minus the slowdown, or the wait, that the queue gathers, for each job of the episode.
End: every job has started.

Time moves from moment to moment (jobs end or arrive), and passes those at which no job could start.
"""

import math

import numpy as np

from allot.envs.kernels import Record, Rng, kernel, write
from allot.problems.cluster import queue
from allot.problems.cluster.instances import generate, load
from allot.problems.cluster.orders import FCFS
from allot.problems.cluster.state import HOLD, NOBODY, SHORT_RUN, State, World, size_class, weight

SIZE_GROUPS = ("wait_single", "wait_small", "wait_medium", "wait_large")
METRICS = ("bounded_slowdown", "mean_wait", "p95_wait", "longest_wait", "utilisation", *SIZE_GROUPS)


@kernel
def reset(state: State, world: World, ticket: Record, rng: Rng) -> None:
    if ticket.level < len(world.loads):
        generate(state, world, world.loads[ticket.level], ticket.randomised, rng)
    else:
        load(state, world, world.windows[ticket.key], ticket.randomised, rng)
    pool = state.pool
    pool.free, pool.arrived, pool.queued, pool.running = world.capacity, 0, 0, 0
    pool.now = pool.last_arrival = state.jobs[0].submit
    pool.cost_rate = pool.committed = pool.recent_gap = pool.usual_gap = 0.0
    pool.recent_weight = pool.usual_log_estimate = pool.usual_area = 0.0
    for sizes in state.classes:
        sizes.queued, sizes.weight, sizes.area, sizes.demand = 0, 0.0, 0.0, 0.0
    for job in state.jobs[: pool.jobs]:
        job.start = math.inf
    queue.lay_out(state)
    _next_moment(state, world, math.inf)


@kernel
def step(state: State, world: World, move: int, rng: Rng) -> tuple[float, bool]:
    """Make the move, then go on to the next choice. Overdue jobs go first and leave none."""
    pool = state.pool
    cost, index = 0.0, move - 1
    if move == HOLD or not _may_be_next(state, index):
        index = NOBODY if can_hold(state) else state.tree[queue.ROOT].oldest
    while True:
        if index == NOBODY:
            due = state.jobs[state.tree[queue.ROOT].oldest].submit + world.max_wait if pool.queued else math.inf
            cost += _next_moment(state, world, due if move == HOLD and due > pool.now else math.inf)
        elif state.jobs[index].size <= pool.free:
            cost += _start(state, world, index)
        elif world.backfill:
            pool.reserved = index
            pool.reserved_at, pool.spare = earliest_start(state.estimated_ends, pool, state.jobs[index].size)
        else:
            index = NOBODY
            continue
        if pool.arrived == pool.jobs and not pool.queued:
            return -cost / pool.jobs, True
        index = NOBODY
        if state.tree[queue.ROOT].smallest <= pool.free:
            index = queue.first(state, FCFS, state.scratch)
            if index != NOBODY and pool.now < state.jobs[index].submit + world.max_wait:
                return -cost / pool.jobs, False


@kernel
def can_hold(state: State) -> bool:
    """Only while a job runs: on an empty pool a scheduler cannot know that anything more will happen."""
    return state.pool.running > 0


@kernel
def earliest_start(releases: np.ndarray, pool: Record, size: int) -> tuple[float, int]:
    """When the running jobs will have freed `size` units, and how many more are free then."""
    time, free = pool.now, pool.free
    for place in range(pool.running - 1, -1, -1):
        release = releases[place]
        if free >= size and release.time > time:
            break
        time, free = release.time, free + release.size
    return time, free - size


@kernel
def potential(state: State, world: World) -> float:
    """Minus the cost that the running jobs have made certain, to queued jobs and to those still to arrive.

    A long job that fills the pool is then blamed when it starts, and not hours of decisions later.
    """
    pool = state.pool
    if not world.shaped or not pool.running:
        return 0.0
    cost = 0.0
    for job in state.jobs[min(state.tree[queue.ROOT].oldest, pool.arrived) : pool.jobs]:
        if job.submit >= state.ends[0].time:
            break
        if job.start == math.inf and job.size > pool.free:
            delay = earliest_start(state.ends, pool, job.size)[0] - max(job.submit, pool.now)
            cost += max(delay, 0.0) * weight(job.run, world)
    return -cost / pool.jobs


@kernel
def report(state: State, world: World, metrics: np.ndarray) -> float:
    """The score is the mean of 1 / slowdown. A group of sizes with no job has no mean wait."""
    count = state.pool.jobs
    slowdown = score = area = last_end = 0.0
    waits = state.scratch[:count]
    for index in range(count):
        job = state.jobs[index]
        waits[index] = job.start - job.submit
        slowdown, score = slowdown + _slowdown(job), score + 1.0 / _slowdown(job)
        area, last_end = area + job.size * job.run, max(last_end, job.start + job.run)
    queue.sort(waits)
    eighth, half = max(world.capacity // 8, 1), max(world.capacity // 2, 1)
    write(
        metrics,
        (
            slowdown / count,
            _mean_wait(state, 0, world.capacity),
            waits[math.ceil(0.95 * count) - 1],
            waits[count - 1],
            area / world.capacity / (last_end - state.jobs[0].submit),
            _mean_wait(state, 0, 1),
            _mean_wait(state, 1, eighth),
            _mean_wait(state, eighth, half),
            _mean_wait(state, half, world.capacity),
        ),
    )
    return score / count


@kernel
def _slowdown(job: Record) -> float:
    return max(1.0, (job.start - job.submit + job.run) / max(job.run, SHORT_RUN))


@kernel
def _mean_wait(state: State, size_above: int, size_up_to: int) -> float:
    total, count = 0.0, 0
    for job in state.jobs[: state.pool.jobs]:
        if size_above < job.size <= size_up_to:
            total, count = total + job.start - job.submit, count + 1
    return total / count if count else math.nan


@kernel
def _may_be_next(state: State, index: int) -> bool:
    return queue.holds(state, index) and queue.may_go(state.pool, state.jobs[index].size, state.jobs[index].estimate)


@kernel
def _start(state: State, world: World, index: int) -> float:
    """Returns what the job's cost differs by from what it gathered while it waited, apart from a slowdown of 1."""
    pool, job = state.pool, state.jobs[index]
    job.start = pool.now
    queue.remove(state, index)
    _count_in_queue(state, world, job, -1)
    _insert(state.ends, pool.running, pool.now + job.run, index, job.size)
    _insert(state.estimated_ends, pool.running, pool.now + job.estimate, index, job.size)
    pool.running += 1
    pool.free -= job.size
    pool.committed += job.size * (pool.now + job.estimate)
    if pool.reserved != NOBODY and pool.now + job.estimate > pool.reserved_at:
        pool.spare -= job.size
    return _slowdown(job) - 1.0 - (job.start - job.submit) * weight(job.run, world) if world.by_slowdown else 0.0


@kernel
def _next_moment(state: State, world: World, latest: float) -> float:
    """Wait for the next end or arrival, free the finished jobs and queue the new ones. Returns the wait's cost."""
    pool = state.pool
    moment = min(latest, state.ends[pool.running - 1].time) if pool.running else latest
    if pool.arrived < pool.jobs:
        moment = min(moment, state.jobs[pool.arrived].submit)
    cost = pool.cost_rate * (moment - pool.now)
    pool.now, pool.reserved, pool.reserved_at, pool.spare = moment, NOBODY, moment, 0
    while pool.running and state.ends[pool.running - 1].time <= moment:
        pool.running -= 1
        index = state.ends[pool.running].job
        _withdraw(state.estimated_ends, pool.running, index)
        job = state.jobs[index]
        pool.free += job.size
        pool.committed -= job.size * (job.start + job.estimate)
    while pool.arrived < pool.jobs and state.jobs[pool.arrived].submit <= moment:
        queue.add(state, pool.arrived)
        pool.arrived += 1
        _count_in_queue(state, world, state.jobs[pool.arrived - 1], 1)
        _remember_arrival(state, world, state.jobs[pool.arrived - 1])
    return cost


@kernel
def _count_in_queue(state: State, world: World, job: Record, change: int) -> None:
    """Sums go back to exactly zero with their last job, so that rounding errors do not build up."""
    pool, sizes = state.pool, state.classes[size_class(job.size)]
    pool.queued += change
    pool.cost_rate = (pool.cost_rate + change * weight(job.run, world)) * (pool.queued > 0)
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
