"""The best schedule of a small scenario, as a time-indexed integer program in HiGHS.

A variable says that a job starts on a GPU in a tick. Two more kinds follow from those: whether any job is pending at
the end of a tick, and whether a GPU is then idle. The solver sees all arrivals, so its bound holds for any policy.
"""

from typing import Any

import highspy
import numpy as np
from scipy import sparse

from allot.envs.simulated import SimulatedEpisodes, Simulation
from allot.errors import UserError
from allot.problems.protocols import Solved
from allot.problems.scheduling.simulator import placement, ticks_needed
from allot.problems.scheduling.state import DEFER, Rewards, State

MOST_STARTS, MOST_TICKS = 50_000, 500  # jobs × GPUs × ticks, and ticks; HiGHS gets nowhere long before that
START = np.dtype([("job", "i8"), ("gpu", "i8"), ("tick", "i8"), ("last", "i8"), ("settled", "?"), ("gain", "f8")])


def solve_all(ticking: Simulation, ruled: SimulatedEpisodes, seconds: float) -> Solved:
    """The solver starts from the plans in `ruled`. Its own are played in `ticking`, where each tick is a step."""
    envs, rewards = SimulatedEpisodes(ticking, ruled.batch.tickets), ticking.world.rewards
    states = [ruled.state_of(lane) for lane in range(ruled.size)]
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
    return Solved(envs.by_lane(), bounds)


def _horizon(state: State) -> int:
    return int(min(state.pool.tick_limit, _last_ticks(state).max() + 1))


def _last_ticks(state: State) -> np.ndarray:
    """A job that arrives past its deadline is still there for one tick."""
    jobs = state.jobs[: state.pool.jobs]
    return np.maximum(jobs["deadline"], jobs["arrival"])


def _solve(state: State, rewards: Rewards, seconds: float) -> tuple[np.ndarray, float]:
    """The starts of the best plan found, no worse than the one that `state` was played by, and a bound."""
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
    known = (state.jobs["gpu"][job] == gpu) & (state.jobs["start"][job] == tick)
    chosen, bound = _maximise(gains, sparse.block_array(blocks, format="csc"), *limits, known, seconds)
    return starts[chosen], bound + rewards.missed * (due < ticks).sum()


def _maximise(
    gains: np.ndarray, matrix: sparse.csc_array, lower: np.ndarray, upper: np.ndarray, known: np.ndarray, seconds: float
) -> tuple[np.ndarray, float]:
    """Variables lie from 0 to 1. The first are whole, and `known` is a solution for those."""
    solver, whole, zeros = highspy.Highs(), np.arange(len(known), dtype=np.int32), np.zeros(len(gains))
    for option, value in (("output_flag", False), ("time_limit", float(seconds)), ("mip_rel_gap", 0.0)):
        solver.setOptionValue(option, value)
    solver.addRows(len(lower), lower, upper, 0, whole[:0], whole[:0], zeros[:0])
    solver.addCols(len(gains), gains, zeros, zeros + 1, matrix.nnz, matrix.indptr[:-1], matrix.indices, matrix.data)
    solver.changeColsIntegrality(len(whole), whole, np.ones(len(whole), np.uint8))
    solver.changeObjectiveSense(highspy.ObjSense.kMaximize)
    solver.setSolution(len(whole), whole, known.astype(float))
    solver.run()
    solution, info = solver.getSolution(), solver.getInfo()
    chosen = np.array(solution.col_value[: len(known)]) > 0.5 if solution.value_valid else known
    return chosen, info.mip_dual_bound if len(known) else info.objective_function_value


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
