"""Finished episodes as rows for people: the plan, and the log of every tick."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from allot.envs.simulated import SimulatedEpisodes
from allot.problems.protocols import Row
from allot.problems.scheduling.simulator import placement
from allot.problems.scheduling.state import COMPLETED, DEFER, FREE, MISSED, State

PLAN_COLUMNS = ("scenario_id", "tick", "job_id", "gpu_id", "last_tick", "outcome")
LOG_COLUMNS = ("scenario_id", "tick", "job_id", "gpu_id", "reward", "events")
OUTCOMES = {COMPLETED: "completed", MISSED: "missed"}


class Names(NamedTuple):
    """What the user calls one episode, its jobs and its GPUs."""

    scenario: str
    jobs: Sequence[str]
    gpus: Sequence[str]


def placements(state: State, names: Names) -> Iterator[Row]:
    """A row for each job: those that were placed in order of time, and then the others, with no tick or GPU."""
    never_placed = np.flatnonzero(state.jobs["gpu"][: state.pool.jobs] == FREE)
    for index in (*_placed(state), *never_placed):
        job = state.jobs[index]
        outcome = OUTCOMES.get(job.status, "unfinished")
        if job.gpu == FREE:
            yield names.scenario, "", names.jobs[index], "", "", outcome
        else:
            last_tick = job.end if job.status in OUTCOMES else state.pool.tick - 1
            yield names.scenario, job.start, names.jobs[index], names.gpus[job.gpu], last_tick, outcome


def tick_log(state: State, names: Names, replay: SimulatedEpisodes) -> Iterator[Row]:
    """Follow the plan again in `replay`, a fresh copy of the episode in which each tick is a step."""
    started = {state.jobs[index].start: index for index in _placed(state)}
    events = defaultdict(list)
    for job, job_id in zip(state.jobs[: state.pool.jobs], names.jobs, strict=True):
        events[job.arrival].append(f"arrived {job_id}")
        if job.status in OUTCOMES:
            events[job.end].append(f"{OUTCOMES[job.status]} {job_id}")

    for tick in range(state.pool.tick):
        move, job_id, gpu_id = DEFER, "", ""
        if (index := started.get(tick)) is not None:
            gpu = state.jobs[index].gpu
            move = placement(state, index, gpu)
            job_id, gpu_id = names.jobs[index], names.gpus[gpu]
        reward = replay.make_moves(np.array([move])).reward[0]
        yield names.scenario, tick, job_id, gpu_id, reward, "; ".join(events.get(tick, ()))


def _placed(state: State) -> np.ndarray:
    placed = np.flatnonzero(state.jobs["gpu"][: state.pool.jobs] != FREE)
    return placed[state.jobs["start"][placed].argsort()]
