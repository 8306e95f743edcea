"""The best schedule of a small scenario, as a time-indexed integer program in HiGHS.

A variable says that a job starts on a GPU in a tick. Two more kinds follow from those: whether any job is pending at
the end of a tick, and whether a GPU is then idle. The solver sees all arrivals, so its bound holds for any policy.
"""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, milp

from allot.envs.simulated import SimulatedEpisodes, Simulation
from allot.envs.simulator import lane_of
from allot.errors import UserError
from allot.problems.problem import Solved, in_lane_order
from allot.problems.scheduling.simulator import placement, ticks_needed
from allot.problems.scheduling.state import DEFER, Rewards, State

MOST_STARTS, MOST_TICKS = 50_000, 500  # jobs × GPUs × ticks, and ticks; HiGHS gets nowhere long before that
START = np.dtype([("job", "i8"), ("gpu", "i8"), ("tick", "i8"), ("last", "i8"), ("settled", "?"), ("gain", "f8")])


def solve_all(ticking: Simulation, tickets: np.ndarray, seconds: float) -> Solved:
    """`ticking` makes each tick a step. The plans are played in it, so no score rests on the program alone."""
    envs, rewards = SimulatedEpisodes(ticking, tickets), ticking.world.rewards
    states = [lane_of(envs.batch.states, lane) for lane in range(len(tickets))]
    if rewards.idle > 0:
        raise UserError("exact= needs env.rewards.idle to be 0 or less.")
    for number, state in enumerate(states, 1):
        if (ticks := _horizon(state)) > MOST_TICKS or state.pool.jobs * state.pool.gpus * ticks > MOST_STARTS:
            raise UserError(
                f"Scenario {number} is too large for exact=, which takes up to {MOST_TICKS} ticks, "
                f"and up to {MOST_STARTS:,} for jobs × GPUs × ticks."
            )
    plans, bounds = np.full((max(map(_horizon, states)), len(states)), DEFER), np.zeros(len(states))
    for lane, state in enumerate(states):
        starts, bounds[lane] = _solve(state, rewards, seconds)
        plans[starts["tick"], lane] = [placement(state, start["job"], start["gpu"]) for start in starts]
    envs.follow_plans(plans)
    return Solved(in_lane_order(envs), bounds)


def _horizon(state: State) -> int:
    return int(min(state.pool.tick_limit, _last_ticks(state).max() + 1))


def _last_ticks(state: State) -> np.ndarray:
    """A job that arrives past its deadline is still there for one tick."""
    jobs = state.jobs[: state.pool.jobs]
    return np.maximum(jobs["deadline"], jobs["arrival"])


def _solve(state: State, rewards: Rewards, seconds: float) -> tuple[np.ndarray, float]:
    """The starts of the best plan found, and a bound on the return."""
    ticks, gpus, due = _horizon(state), state.pool.gpus, _last_ticks(state)
    starts = _possible_starts(state, rewards, ticks)
    job, gpu, tick, last = (starts[name] for name in ("job", "gpu", "tick", "last"))
    gpu_ticks, job_ticks = gpus * ticks, len(due) * ticks
    running = _spans(gpu * ticks + tick, gpu * ticks + last + 1, gpu_ticks)
    kept_busy = _spans(gpu * ticks + tick, gpu * ticks + last + 1 - starts["settled"], gpu_ticks)
    started = _spans(job * ticks + tick, (job + 1) * ticks, job_ticks)
    clock = np.arange(ticks)
    may_wait = (state.jobs["arrival"][: len(due), None] <= clock) & (clock < due[:, None])
    for_each_job, for_each_gpu = (sparse.vstack([sparse.eye_array(ticks)] * count) for count in (len(due), gpus))

    # Columns: starts, pending[tick] and idle[gpu, tick].
    constraints: list[tuple[list[Any], np.ndarray, float]] = [
        ([_spans(job, job + 1, len(due)), None, None], np.zeros(len(due)), 1),  # a job starts once
        ([_spans(tick, tick + 1, ticks), None, None], np.zeros(ticks), 1),  # one action in a tick
        ([running, None, None], np.zeros(gpu_ticks), 1),  # one job on a GPU
        ([started, for_each_job, None], may_wait.ravel(), np.inf),  # a job not yet started is pending
        ([kept_busy, -for_each_gpu, sparse.eye_array(gpu_ticks)], np.zeros(gpu_ticks), np.inf),  # then free is idle
    ]
    blocks, lower, upper = zip(*constraints, strict=True)
    limits = np.concatenate(lower), np.repeat(upper, [len(part) for part in lower])
    gains = np.concatenate([starts["gain"], np.zeros(ticks), np.full(gpu_ticks, rewards.idle)])
    result = milp(
        -gains,
        integrality=np.arange(len(gains)) < len(starts) + ticks,
        bounds=Bounds(0, 1),
        constraints=LinearConstraint(sparse.block_array(blocks), *limits),
        options={"time_limit": seconds, "mip_rel_gap": 0},
    )
    if result.x is None:
        return starts[:0], np.inf
    return starts[result.x[: len(starts)] > 0.5], rewards.missed * (due < ticks).sum() - result.mip_dual_bound


def _possible_starts(state: State, rewards: Rewards, ticks: int) -> np.ndarray:
    """A gain is set against leaving the job alone. One that cannot finish may still keep a GPU from idling."""
    starts = []
    for index, due in enumerate(_last_ticks(state)):
        job = state.jobs[index]
        for gpu_index in np.flatnonzero(state.gpus["vram"][: state.pool.gpus] >= job.vram):
            gpu = state.gpus[gpu_index]
            run, worth = ticks_needed(job, gpu), rewards.completed + rewards.bonus[job.priority]
            for tick in range(job.arrival, min(due + 1, ticks)):
                end = min(tick + run - 1, due)
                last, completes = min(end, ticks - 1), tick + run - 1 <= min(job.deadline, ticks - 1)
                gain = completes * (worth - rewards.missed * (due < ticks)) - gpu.cost * (last - tick + 1)
                starts.append((index, gpu_index, tick, last, end < ticks, gain))
    return np.array(starts, START)


def _spans(first: np.ndarray, stop: np.ndarray, rows: int) -> sparse.csc_array:
    """A column for each span, with ones in its rows."""
    bounds = np.concatenate([[0], (stop - first).cumsum()])
    members = np.arange(bounds[-1]) + np.repeat(first - bounds[:-1], stop - first)
    return sparse.csc_array((np.ones(len(members)), members, bounds), shape=(rows, len(first)))
