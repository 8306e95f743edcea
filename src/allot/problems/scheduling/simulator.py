"""The dynamics of GPU scheduling.

Action: place one pending job on one free GPU with enough VRAM, or defer.
Reward: completions, less misses, GPU cost and GPUs left idle while jobs wait.
End: every job is settled, or the tick limit is reached.

Time moves from event to event (an arrival, a completion, a miss), so a quiet stretch costs the same however long.
"""

import math

import numpy as np

from allot.envs.kernels import Record, Rng, kernel, write
from allot.problems.scheduling.instances import generate, load
from allot.problems.scheduling.state import (
    COMPLETED,
    DEFER,
    FREE,
    FUTURE,
    MISSED,
    PENDING,
    RUNNING,
    Rewards,
    State,
    World,
)

METRICS = (
    "deadlines_met",
    "cost",
    "completed",
    "missed",
    "unfinished",
    "invalid_actions",
    "mean_wait",
    "utilisation",
    "work_done",
)
TOLERANCE = 1e-9  # of work: rounding adds no tick
LONGEST_RUN = 2.0**60
USUALLY_MET = 0.7  # a rough share of deadlines; it steadies learning and changes no result


@kernel
def ticks_needed(job: Record, gpu: Record) -> int:
    return max(1, math.ceil(min((job.work - TOLERANCE) / gpu.speed, LONGEST_RUN)))


@kernel
def can_take(gpu: Record, job: Record) -> bool:
    return gpu.job == FREE and gpu.vram >= job.vram


@kernel
def placement(state: State, job_index: int, gpu_index: int) -> int:
    return 1 + job_index * state.pool.gpus + gpu_index


@kernel
def worth(job: Record, rewards: Rewards) -> float:
    """How much better it is to complete the job than to miss it."""
    return rewards.completed + rewards.bonus[job.priority] - rewards.missed


@kernel
def reset(state: State, world: World, ticket: Record, rng: Rng) -> None:
    if ticket.level < len(world.levels):
        generate(state, world.levels[ticket.level], ticket.randomised, rng)
    else:
        load(state, world, world.windows[ticket.key], ticket.randomised, rng)
    pool = state.pool
    pool.tick = pool.arrived = pool.pending = pool.running = pool.completed = pool.missed = pool.invalid = 0
    pool.cost = pool.waited = pool.busy_ticks = pool.recent_gap = pool.usual_gap = pool.usual_log_work = 0.0
    pool.last_arrival = 0
    for job in state.jobs[: pool.jobs]:
        job.status, job.gpu, job.start, job.end = FUTURE, FREE, 0, 0
    for index in range(pool.gpus):
        gpu = state.gpus[index]
        gpu.job, gpu.free_at, gpu.kind, gpu.log_speed = FREE, 0, index, math.log(gpu.speed)
        for earlier in range(index):
            other = state.gpus[earlier]
            if other.vram == gpu.vram and other.speed == gpu.speed and other.cost == gpu.cost:
                gpu.kind = earlier
                break
    _admit_arrivals(state)


@kernel
def step(state: State, world: World, move: int, rng: Rng) -> tuple[float, bool]:
    """Make the move, then pass the ticks in which nothing can be placed. Deferring waits for the next event."""
    pool, rewards = state.pool, world.rewards
    reward = 0.0
    if move != DEFER and not _place(state, move):
        pool.invalid += 1
        reward += rewards.invalid
    one_tick = world.every_tick or move != DEFER
    stop = pool.tick + 1 if one_tick else _next_event(state)
    while True:
        reward += _run_until(state, rewards, stop)
        if pool.tick >= pool.tick_limit or pool.completed + pool.missed == pool.jobs:
            return reward, True
        _admit_arrivals(state)
        if world.every_tick or _can_place_any(state):
            return reward, False
        stop = _next_event(state)


@kernel
def potential(state: State, world: World) -> float:
    """The reward to come if nothing more were placed, idle GPUs aside. A placement is then credited at once.

    Jobs still to arrive count at their usual worth, so that values do not hang on a number no policy can see.
    """
    pool, rewards = state.pool, world.rewards
    total = rewards.missed * (pool.jobs - pool.completed - pool.missed)
    total += USUALLY_MET * rewards.unit * (pool.jobs - pool.arrived)
    for gpu in state.gpus[: pool.gpus]:
        if gpu.job != FREE:
            job = state.jobs[gpu.job]
            total -= gpu.cost * (gpu.free_at - pool.tick)
            if _finishes(job, gpu):
                total += worth(job, rewards)
    return total


@kernel
def report(state: State, world: World, metrics: np.ndarray) -> float:
    pool = state.pool
    deadlines_met = pool.completed / pool.jobs
    work = work_done = 0.0
    for job in state.jobs[: pool.jobs]:
        work += job.work
        if job.status == COMPLETED:
            work_done += job.work
    write(
        metrics,
        (
            deadlines_met,
            pool.cost,
            pool.completed,
            pool.missed,
            pool.jobs - pool.completed - pool.missed,
            pool.invalid,
            pool.waited / max(pool.arrived, 1),
            pool.busy_ticks / pool.gpus / pool.tick,
            work_done / work,
        ),
    )
    return deadlines_met


@kernel
def _place(state: State, move: int) -> bool:
    pool = state.pool
    job_index, gpu_index = divmod(move - 1, pool.gpus)
    if not 0 <= job_index < pool.jobs:
        return False
    job, gpu = state.jobs[job_index], state.gpus[gpu_index]
    if job.status != PENDING or not can_take(gpu, job):
        return False
    job.status, job.gpu, job.start = RUNNING, gpu_index, pool.tick
    gpu.job = job_index
    gpu.free_at = min(pool.tick + ticks_needed(job, gpu), max(job.deadline, pool.tick) + 1)
    pool.running += 1
    place = 0
    while state.queue[place] != job_index:
        place += 1
    _dequeue(state, place, 1)
    return True


@kernel
def _finishes(job: Record, gpu: Record) -> bool:
    return job.start + ticks_needed(job, gpu) - 1 <= job.deadline


@kernel
def _run_until(state: State, rewards: Rewards, stop: int) -> float:
    """Pass the ticks before `stop`. Only the last of them may settle a job."""
    pool = state.pool
    ticks = stop - pool.tick
    reward = (ticks - 1) * _idle_reward(pool, rewards)
    pool.waited += float(ticks) * pool.pending
    pool.busy_ticks += float(ticks) * pool.running
    for gpu in state.gpus[: pool.gpus]:
        if gpu.job == FREE:
            continue
        pool.cost += ticks * gpu.cost
        reward -= ticks * gpu.cost
        if gpu.free_at == stop:
            job = state.jobs[gpu.job]
            reward += _settle(pool, job, rewards, _finishes(job, gpu), stop - 1)
            gpu.job = FREE
            pool.running -= 1
    expired = 0
    while expired < pool.pending and state.jobs[state.queue[expired]].deadline < stop:
        reward += _settle(pool, state.jobs[state.queue[expired]], rewards, False, stop - 1)
        expired += 1
    if expired:
        _dequeue(state, 0, expired)
    pool.tick = stop
    return reward + _idle_reward(pool, rewards)


@kernel
def _settle(pool: Record, job: Record, rewards: Rewards, completed: bool, tick: int) -> float:
    job.end = tick
    if completed:
        job.status = COMPLETED
        pool.completed += 1
        return rewards.completed + rewards.bonus[job.priority]
    job.status = MISSED
    pool.missed += 1
    return rewards.missed


@kernel
def _idle_reward(pool: Record, rewards: Rewards) -> float:
    return rewards.idle * (pool.gpus - pool.running) if pool.pending else 0.0


@kernel
def _next_event(state: State) -> int:
    """The first tick that starts with something changed."""
    pool = state.pool
    stop = pool.tick_limit
    if pool.arrived < pool.jobs:
        stop = min(stop, state.jobs[pool.arrived].arrival)
    if pool.pending:
        stop = min(stop, max(state.jobs[state.queue[0]].deadline, pool.tick) + 1)
    for gpu in state.gpus[: pool.gpus]:
        if gpu.job != FREE:
            stop = min(stop, gpu.free_at)
    return stop


@kernel
def _can_place_any(state: State) -> bool:
    largest_free = -1.0
    for gpu in state.gpus[: state.pool.gpus]:
        if gpu.job == FREE:
            largest_free = max(largest_free, gpu.vram)
    for job_index in state.queue[: state.pool.pending]:  # noqa: SIM110  (Numba has no generators here)
        if state.jobs[job_index].vram <= largest_free:
            return True
    return False


@kernel
def _admit_arrivals(state: State) -> None:
    pool = state.pool
    while pool.arrived < pool.jobs and state.jobs[pool.arrived].arrival <= pool.tick:
        job = state.jobs[pool.arrived]
        job.status, job.log_work = PENDING, math.log(max(job.work, TOLERANCE))
        place = pool.pending
        while place and state.jobs[state.queue[place - 1]].deadline > job.deadline:
            state.queue[place] = state.queue[place - 1]
            place -= 1
        state.queue[place] = pool.arrived
        pool.pending += 1
        pool.arrived += 1

        gap, gaps_seen = job.arrival - pool.last_arrival, max(pool.arrived - 1, 1)
        pool.recent_gap += (gap - pool.recent_gap) / min(gaps_seen, 4)
        pool.usual_gap += (gap - pool.usual_gap) / min(gaps_seen, 16)
        pool.usual_log_work += (job.log_work - pool.usual_log_work) / min(pool.arrived, 16)
        pool.last_arrival = job.arrival


@kernel
def _dequeue(state: State, first: int, count: int) -> None:
    state.pool.pending -= count
    for place in range(first, state.pool.pending):
        state.queue[place] = state.queue[place + count]
