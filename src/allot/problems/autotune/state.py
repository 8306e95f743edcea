"""The arrays of one batching server, and the read-only world that all episodes share."""

from typing import NamedTuple

import numpy as np

from allot.envs.kernels import Record, record

KNOBS = ("batch", "wait", "workers")
BATCH, WAIT, WORKERS = range(len(KNOBS))
SIGNALS = (
    "arrivals",
    "recent_arrivals",
    "usual_arrivals",
    "queue",
    "oldest_wait",
    "utilisation",
    "late",
    "starting",
    "item_seconds",
)
ARRIVALS, RECENT, USUAL, QUEUE, OLDEST, UTILISATION, LATE, STARTING, ITEM_SECONDS = range(len(SIGNALS))
LEVELS = ("steady", "daily", "bursty")
STEADY, DAILY, BURSTY = range(len(LEVELS))

SERVER = record(
    level="i8", step="i8", steps="i8", clock="f8", head="i8", queued="i8", cooldown="i8", smoothed="f8",
    # The next request, and what draws the ones after it: a generator's figures, or a place in the file.
    next_time="f8", next_size="f8", rate="f8", phase="f8", burst="f8", burst_until="f8",
    cursor="i8", origin="f8", last="f8", pace="f8", kept="f8", bulk="f8",
    item_seconds="f8",
    arrived="f8", served="f8", missed="f8", booked_seconds="f8", busy_seconds="f8", paid_seconds="f8",
)  # fmt: skip
WORKER = record(free_at="f8", ready_at="f8", on_time="i8", late="i8", item_seconds="f8")
REQUEST = record(time="f8", size="f8")
WINDOW = record(start="f8", steps="i8", last="f8")  # `last` is the end of its part of the file
MOMENT = record(arrivals="f4", missed="f4", batch="f4", wait="f4", workers="f4", reward="f4")


class State(NamedTuple):
    server: Record  # SERVER
    positions: np.ndarray  # of the knobs
    signals: np.ndarray
    workers: np.ndarray  # WORKER
    queue: np.ndarray  # REQUEST, a ring
    history: np.ndarray  # MOMENT, for the picture


class World(NamedTuple):
    step_seconds: float
    episode_steps: int
    target_seconds: float
    timeout_seconds: float
    batch_seconds: float
    item_seconds: float
    start_seconds: float
    worker_cost: float  # for each second
    rate: float
    values: np.ndarray  # [knobs, most values]
    sizes: np.ndarray
    defaults: np.ndarray
    requests: np.ndarray  # REQUEST; these two hold a user's file, the level after the last
    windows: np.ndarray


def allocate(lanes: int, workers: int, queue: int, steps: int) -> State:
    return State(
        np.zeros(lanes, SERVER),
        np.zeros((lanes, len(KNOBS)), np.int64),
        np.zeros((lanes, len(SIGNALS))),
        np.zeros((lanes, workers), WORKER),
        np.zeros((lanes, queue), REQUEST),
        np.zeros((lanes, steps), MOMENT),
    )
