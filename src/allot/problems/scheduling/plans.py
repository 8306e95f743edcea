"""Finished episodes as rows for people: the plan, and the log of every tick."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from allot.envs.simulated import SimulatedEpisodes
from allot.envs.simulator import lane_of
from allot.errors import UserError
from allot.problems.scheduling.simulator import placement
from allot.problems.scheduling.state import COMPLETED, DEFER, FREE, MISSED
from allot.problems.scheduling.workload import Workload

PLAN_COLUMNS = ("scenario_id", "tick", "job_id", "gpu_id", "last_tick", "outcome")
LOG_COLUMNS = ("scenario_id", "tick", "job_id", "gpu_id", "reward", "events")
OUTCOMES = {COMPLETED: "completed", MISSED: "missed"}
MOST_LOGGED_TICKS = 2_000_000


class _Episode:
    """One lane's jobs under the names the user gave them."""

    def __init__(self, envs: SimulatedEpisodes, lane: int, workload: Workload) -> None:
        key = envs.batch.tickets["key"][lane]
        window = workload.windows[key]
        self.state = lane_of(envs.batch.states, lane)
        self.name = workload.window_ids[key]
        self.jobs = self.state.jobs[: window["jobs"]]
        self.job_ids = workload.job_ids[window["first_job"] :][: window["jobs"]]
        self.gpu_ids = workload.gpu_ids[window["first_gpu"] :][: window["gpus"]]
        placed = np.flatnonzero(self.jobs["gpu"] != FREE)
        self.placed = placed[self.jobs["start"][placed].argsort()]


def placements(envs: SimulatedEpisodes, workload: Workload) -> Iterator[tuple[Any, ...]]:
    """A row for each job that was placed, in order of time."""
    for lane in range(envs.size):
        episode = _Episode(envs, lane, workload)
        for index in episode.placed:
            job = episode.jobs[index]
            last_tick = job.end if job.status in OUTCOMES else episode.state.pool.tick - 1
            outcome = OUTCOMES.get(job.status, "unfinished")
            yield episode.name, job.start, episode.job_ids[index], episode.gpu_ids[job.gpu], last_tick, outcome


def tick_log(envs: SimulatedEpisodes, workload: Workload) -> Iterator[tuple[Any, ...]]:
    """Follow each lane's plan again, one tick at a time."""
    ticks = envs.batch.states.pool["tick"].sum()
    if ticks > MOST_LOGGED_TICKS:
        raise UserError(f"A log of {ticks:,} ticks is over the limit of {MOST_LOGGED_TICKS:,}. Leave out `log=`.")
    ticking = replace(envs.simulation, world=envs.simulation.world._replace(every_tick=True))
    for lane in range(envs.size):
        episode = _Episode(envs, lane, workload)
        started = {episode.jobs[index].start: index for index in episode.placed}
        events = defaultdict(list)
        for job, job_id in zip(episode.jobs, episode.job_ids, strict=True):
            events[job.arrival].append(f"arrived {job_id}")
            if job.status in OUTCOMES:
                events[job.end].append(f"{OUTCOMES[job.status]} {job_id}")

        replay = SimulatedEpisodes(ticking, envs.batch.tickets[lane : lane + 1])
        for tick in range(episode.state.pool.tick):
            move, job_id, gpu_id = DEFER, "", ""
            if tick in started:
                index, gpu = started[tick], episode.jobs[started[tick]].gpu
                move, job_id, gpu_id = (
                    placement(episode.state, index, gpu),
                    episode.job_ids[index],
                    episode.gpu_ids[gpu],
                )
            reward = replay.make_moves(np.array([move])).reward[0]
            yield episode.name, tick, job_id, gpu_id, reward, "; ".join(events.get(tick, ()))
