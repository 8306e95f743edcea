"""The arrays of one replay, and the read-only world that all replays share. Times are in seconds."""

from typing import NamedTuple

import numpy as np

from allot.envs.kernels import Record, kernel, record

VERSION = 2  # of these arrays, which checkpoints hold
HOLD = 0  # every other move is 1 + job
NOBODY = -1
SHORT_RUN = 10.0  # bounded slowdown counts no run as shorter
WIDE_SHARE = 0.25  # a wide job takes more of its pool
HOUR, DAY, WEEK = 3_600.0, 86_400.0, 604_800.0

POOL = record(
    now="f8", opens="f8", jobs="i8", leaves="i8", arrived="i8",
    # Partitions are replayed one after another. The rest of this record is that of the present one.
    capacity="i8", partition_end="i8", free="i8", queued="i8", running="i8", first_queued="i8", last_queued="i8",
    reserved="i8", reserved_at="f8", spare="i8",  # this moment's first reservation: whose, when, the units it leaves
    reservations_left="i8", set_aside="i8", profile_steps="i8",  # the last two serve several reservations
    cost_rate="f8",  # of the queue, by true run times; no policy sees it
    overdue_end="i8", overdue="i8",  # the jobs before the first have come due, and so many of them still wait
    # What a scheduler could remember of past arrivals: running means over about 4 and about 32 jobs.
    last_arrival="f8", recent_gap="f8", usual_gap="f8", recent_weight="f8", usual_log_estimate="f8", usual_area="f8",
    committed="f8",  # Σ size × estimated end of the running jobs
)  # fmt: skip
JOB = record(
    submit="f8", run="f8", estimate="f8", start="f8", size="i4", leaf="i4", user="i4", row="i4",
    older="i4", younger="i4",  # its neighbours in the queue
    partition="i2", scored="?",  # not if it was already running when the replay opened
)  # fmt: skip
# Over the queued jobs below a node of the queue's tree.
NODE = record(shortest="f8", oldest="i4", smallest="i4", largest="i4")
RELEASE = record(time="f8", job="i4", size="i4")
PROFILE_STEP = record(time="f8", free="i8")
# Class c holds the sizes up to 2^c that no lower class does. `demand` is a running mean of the weight that arrives.
SIZE_CLASS = record(queued="i8", weight="f8", area="f8", demand="f8")
# `usage` is in unit-seconds, as it had decayed `at` that time. The last two are running means over finished jobs.
USER = record(usage="f8", units="f8", at="f8", finished="i8", log_run="f8", log_share_of_estimate="f8")
# What a second of waiting costs in training, beside the objective. They stand for the guards.
PRICES = record(any="f8", wide="f8", overdue="f8", due_after="f8")

LOG_ROW = record(
    submit="f8", run="f8", estimate="f8", size="i4", user="i4", partition="i2",
    group="i4",  # the jobs of a group move together when a log is varied
    start_today="f8",
)  # fmt: skip
WINDOW_ROW = record(first_job="i8", jobs="i8", first_left_over="i8", left_over="i8", for_training="?", is_judged="?")


class State(NamedTuple):
    pool: Record  # POOL
    jobs: np.ndarray  # JOB, by partition and then by submit time
    tree: np.ndarray  # NODE; the queue
    ends: np.ndarray  # RELEASE, of the running jobs, latest first
    estimated_ends: np.ndarray  # the same by their estimates
    classes: np.ndarray  # SIZE_CLASS
    users: np.ndarray  # USER; the last sums up the others
    profile: np.ndarray  # PROFILE_STEP: the units that will be free, where there are several reservations
    set_aside: np.ndarray  # the jobs that have those
    scratch: np.ndarray  # a number for each job, to sort


class World(NamedTuple):
    capacities: np.ndarray  # of each partition
    reservations: int  # 0 without backfilling
    max_wait: float
    usage_half_life: float
    by_slowdown: bool  # or else by wait
    in_training: bool  # only then are the potential and the prices worked out
    prices: np.ndarray  # one PRICES
    guide: np.ndarray  # the parameters of the fitted formula, if the policy sees its choice; else empty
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


def allocate(lanes: int, jobs: int, world: World, users: int = 1) -> State:
    capacity = int(world.capacities.max())
    running = min(jobs, capacity)
    several = world.reservations if world.reservations > 1 else 0
    return State(
        np.zeros(lanes, POOL),
        np.zeros((lanes, jobs), JOB),
        np.zeros((lanes, 2 << size_class(jobs)), NODE),
        np.zeros((lanes, running), RELEASE),
        np.zeros((lanes, running), RELEASE),
        np.zeros((lanes, size_class(capacity) + 1), SIZE_CLASS),
        np.zeros((lanes, users + 1), USER),
        np.zeros((lanes, several and 1 + running + several), PROFILE_STEP),
        np.zeros((lanes, several), np.int32),
        np.zeros((lanes, jobs)),
    )
