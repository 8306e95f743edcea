"""What a scheduler remembers of each user: their decayed usage, and how long their jobs really ran."""

import math

from allot.envs.kernels import Record, kernel
from allot.problems.cluster.state import State, World

RECENT_JOBS = 2  # a user's last few jobs say most about the next


@kernel
def forget_all(state: State) -> None:
    for user in state.users:
        user.usage = user.units = user.log_run = user.log_share_of_estimate = 0.0
        user.at, user.finished = state.pool.now, 0


@kernel
def note_start(state: State, world: World, job: Record) -> None:
    _change_units(state, world, job.user, job.size)


@kernel
def note_end(state: State, world: World, job: Record) -> None:
    _change_units(state, world, job.user, -job.size)
    user = state.users[job.user]
    user.finished += 1
    rate = 1.0 / min(user.finished, RECENT_JOBS)
    user.log_run += rate * (math.log(job.run) - user.log_run)
    user.log_share_of_estimate += rate * (math.log(job.run / job.estimate) - user.log_share_of_estimate)


@kernel
def fair_share(state: State, world: World, index: int) -> float:
    """Slurm's classic factor, with equal shares: 1 for no usage, and a half for the mean."""
    user, everyone = state.users[index], state.users[len(state.users) - 1]
    _decay(user, state.pool.now, world)
    _decay(everyone, state.pool.now, world)
    return math.exp2(-(len(state.users) - 1) * user.usage / everyone.usage) if everyone.usage > 0.0 else 1.0


@kernel
def _change_units(state: State, world: World, index: int, change: int) -> None:
    for place in (index + 0, len(state.users) - 1):
        _decay(state.users[place], state.pool.now, world)
        state.users[place].units += change


@kernel
def _decay(user: Record, now: float, world: World) -> None:
    """Usage gathers while jobs run, so it tells nothing of when they will end."""
    if user.at != now:
        lifetime = world.usage_half_life / math.log(2.0)
        lost = -math.expm1((user.at - now) / lifetime)
        user.usage, user.at = user.usage + lost * (user.units * lifetime - user.usage), now
