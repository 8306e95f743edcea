"""Backfilling: which jobs may start while others hold reservations. All reservations are made anew at each moment.

One reservation needs only its time and the units that it leaves. Several need a profile of the units that will be free.
"""

import numpy as np

from allot.envs.kernels import Record, kernel
from allot.problems.cluster.state import NOBODY, State, World


@kernel
def clear(state: State, world: World) -> None:
    pool = state.pool
    pool.reserved, pool.reserved_at, pool.spare = NOBODY, pool.now, 0
    pool.reservations_left, pool.profile_steps = max(world.reservations, 1), 0


@kernel
def may_start(state: State, size: int, estimate: float) -> bool:
    """Whether such a job fits now, and delays no reservation."""
    pool = state.pool
    if pool.profile_steps:
        return _fits_profile_now(state, size, estimate)
    is_harmless = pool.reserved == NOBODY or size <= pool.spare or pool.now + estimate <= pool.reserved_at
    return size <= pool.free and is_harmless


@kernel
def reserve(state: State, world: World, index: int) -> None:
    pool, job = state.pool, state.jobs[index]
    pool.reservations_left -= 1
    if pool.reserved == NOBODY:
        pool.reserved = index
        pool.reserved_at, pool.spare = earliest_start(state.estimated_ends, pool, job.size)
    if world.reservations > 1:
        if not pool.profile_steps:
            _draw_profile(state)
        _take_from_profile(state, _earliest_step(state, job), job)


@kernel
def note_start(state: State, job: Record) -> None:
    pool = state.pool
    if pool.reserved != NOBODY and pool.now + job.estimate > pool.reserved_at:
        pool.spare -= job.size
    if pool.profile_steps:
        _take_from_profile(state, 0, job)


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
def _draw_profile(state: State) -> None:
    pool, profile, last = state.pool, state.profile, 0
    profile[0].time, profile[0].free = pool.now, pool.free
    for place in range(pool.running - 1, -1, -1):
        release, free = state.estimated_ends[place], profile[last].free
        if release.time > profile[last].time:
            last += 1
        profile[last].time, profile[last].free = release.time, free + release.size
    pool.profile_steps = last + 1


@kernel
def _earliest_step(state: State, job: Record) -> int:
    first = 0
    for step in range(state.pool.profile_steps):
        if step > first and state.profile[step].time >= state.profile[first].time + job.estimate:
            break
        if state.profile[step].free < job.size:
            first = step + 1
    return first


@kernel
def _fits_profile_now(state: State, size: int, estimate: float) -> bool:
    for step in state.profile[: state.pool.profile_steps]:
        if step.time >= state.pool.now + estimate:
            break
        if step.free < size:
            return False
    return True


@kernel
def _take_from_profile(state: State, first: int, job: Record) -> None:
    pool, profile = state.pool, state.profile
    end, after = profile[first].time + job.estimate, first + 1
    while after < pool.profile_steps and profile[after].time < end:
        after += 1
    if after == pool.profile_steps or profile[after].time > end:
        for step in range(pool.profile_steps, after - 1, -1):
            profile[step] = profile[step - 1]
        profile[after].time = end
        pool.profile_steps += 1
    for step in range(first, after):
        profile[step].free -= job.size
