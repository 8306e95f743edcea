"""The arrays of one replay, and the read-only world that all replays share. Times are in seconds."""

from typing import NamedTuple

import numpy as np

from allot.envs.kernels import Record, kernel, record

HOLD = 0  # every other move is 1 + job
NOBODY = -1
SHORT_RUN = 10.0  # bounded slowdown counts no run as shorter
DAY = 86_400.0

POOL = record(
    now="f8", jobs="i8", leaves="i8", free="i8", arrived="i8", queued="i8", running="i8",
    reserved="i8", reserved_at="f8", spare="i8",  # this moment's reservation: whose, when, and the units it leaves
    cost_rate="f8",  # of the queue, by true run times; no policy sees it
    # What a scheduler could remember of past arrivals: running means over about 4 and about 32 jobs.
    last_arrival="f8", recent_gap="f8", usual_gap="f8", recent_weight="f8", usual_log_estimate="f8", usual_area="f8",
    committed="f8",  # Σ size × estimated end of the running jobs
)  # fmt: skip
JOB = record(submit="f8", run="f8", estimate="f8", start="f8", size="i4", leaf="i4")
# Over the queued jobs below a node of the queue's tree.
NODE = record(shortest="f8", oldest="i4", smallest="i4", largest="i4")
RELEASE = record(time="f8", job="i4", size="i4")
# Class c holds the sizes up to 2^c that no lower class does. `demand` is a running mean of the weight that arrives.
SIZE_CLASS = record(queued="i8", weight="f8", area="f8", demand="f8")
LOG_ROW = np.dtype([("submit", "f8"), ("run", "f8"), ("estimate", "f8"), ("size", "i8")])
WINDOW_ROW = np.dtype([("first_job", "i8"), ("jobs", "i8")])


class State(NamedTuple):
    pool: Record  # POOL
    jobs: np.ndarray  # JOB, by submit time
    tree: np.ndarray  # NODE; the queue
    ends: np.ndarray  # RELEASE, of the running jobs, latest first
    estimated_ends: np.ndarray  # the same by their estimates
    classes: np.ndarray  # SIZE_CLASS
    scratch: np.ndarray  # a number for each job, to sort


class World(NamedTuple):
    capacity: int
    backfill: bool
    max_wait: float
    by_slowdown: bool  # or else by wait
    shaped: bool  # whether to work out the potential, which only training needs
    episode_jobs: int
    origin: float  # the log's clock at time 0
    loads: np.ndarray  # of each level; the level after the last is the log in the two tables below
    log: np.ndarray  # LOG_ROW
    windows: np.ndarray  # WINDOW_ROW


@kernel
def size_class(size: int) -> int:
    index = 0
    while size > 1 << index:
        index += 1
    return index


@kernel
def weight(seconds: float, world: World) -> float:
    """What a second of waiting costs a job of that length."""
    return 1.0 / max(seconds, SHORT_RUN) if world.by_slowdown else 1.0


def allocate(lanes: int, jobs: int, capacity: int) -> State:
    return State(
        np.zeros(lanes, POOL),
        np.zeros((lanes, jobs), JOB),
        np.zeros((lanes, 2 << size_class(jobs)), NODE),
        np.zeros((lanes, min(jobs, capacity)), RELEASE),
        np.zeros((lanes, min(jobs, capacity)), RELEASE),
        np.zeros((lanes, size_class(capacity) + 1), SIZE_CLASS),
        np.zeros((lanes, jobs)),
    )
