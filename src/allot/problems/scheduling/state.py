"""The arrays of one scheduling episode, and the read-only world that all episodes share."""

from typing import NamedTuple

import numpy as np

from allot.envs.kernels import Record, record

FUTURE, PENDING, RUNNING, COMPLETED, MISSED = range(5)
FREE = -1
DEFER = 0  # every other move is 1 + job * GPUs + gpu

POOL = record(
    tick="i8", tick_limit="i8", jobs="i8", gpus="i8",
    arrived="i8", pending="i8", running="i8", completed="i8", missed="i8", invalid="i8",
    cost="f8", waited="f8", busy_ticks="f8",
    # What a scheduler could remember of past arrivals: running means over about 4 and about 16 jobs.
    last_arrival="i8", recent_gap="f8", usual_gap="f8", usual_log_work="f8",
)  # fmt: skip
JOB = record(
    vram="f8", work="f8", arrival="i8", deadline="i8", priority="i8",
    status="i8", gpu="i8", start="i8", end="i8", log_work="f8",
)  # fmt: skip
GPU = record(vram="f8", speed="f8", cost="f8", job="i8", free_at="i8", kind="i8", log_speed="f8", busy_for="f8")
# Scratch space of `observe` and the rules, one for each place in the queue.
OUTLOOK = record(
    room="f8", work="f8", worth="f8", density="f8", slack="f8", second_slack="f8", best_gpu="i8",
    reach="f8", per_capacity="f8", load="f8", later_load="f8", shortest_run="f8", shed="?",
)  # fmt: skip
LEVEL = record(gpus="i8", jobs="i8", arrival_spread="f8")


class State(NamedTuple):
    pool: Record  # POOL
    jobs: np.ndarray  # JOB, in arrival order
    gpus: np.ndarray  # GPU
    queue: np.ndarray  # the pending jobs' indices, by deadline; unsigned indices need no check for wrapping round
    outlook: np.ndarray  # OUTLOOK
    free_kinds: np.ndarray  # more scratch space: one free GPU of each kind


class Rewards(NamedTuple):
    completed: float
    bonus: tuple[float, float, float]  # by priority
    missed: float
    idle: float
    invalid: float
    unit: float


class World(NamedTuple):
    rewards: Rewards
    every_tick: bool
    levels: np.ndarray  # LEVEL; the level after the last is the file in the three tables below
    jobs: np.ndarray
    gpus: np.ndarray
    windows: np.ndarray


def allocate(lanes: int, jobs: int, gpus: int) -> State:
    return State(
        np.zeros(lanes, POOL),
        np.zeros((lanes, jobs), JOB),
        np.zeros((lanes, gpus), GPU),
        np.zeros((lanes, jobs), np.uint32),
        np.zeros((lanes, jobs), OUTLOOK),
        np.zeros((lanes, gpus), np.uint32),
    )
