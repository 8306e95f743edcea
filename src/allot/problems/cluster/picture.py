"""The units in use and the jobs waiting over time, and each job's wait."""

import numpy as np
from matplotlib.figure import FigureBase

from allot.problems.cluster.state import DAY, HOUR, State

MOST_POINTS = 5_000


def draw(figure: FigureBase, state: State, capacities: np.ndarray) -> None:
    pool = state.pool
    jobs = state.jobs[: pool.arrived]
    started, origin = jobs[np.isfinite(jobs["start"])], pool.opens
    ends = started["start"] + started["run"]
    capacity = capacities.sum()
    last = pool.now if pool.queued or pool.arrived < pool.jobs else ends.max()
    times = np.linspace(origin, max(last, origin + HOUR), 1500)
    busy = _total_by(times, started["start"], started["size"]) - _total_by(times, ends, started["size"])
    waiting = _total_by(times, jobs["submit"]) - _total_by(times, started["start"])
    unit, seconds = ("days", DAY) if times[-1] - origin > 5 * DAY else ("hours", HOUR)
    elapsed = (times - origin) / seconds

    use, depth, waits = figure.subplots(3, sharex=True, height_ratios=(2, 2, 3))
    use.fill_between(elapsed, busy, color="#457b9d", linewidth=0)
    use.set(ylabel="in use", ylim=(0, capacity))
    depth.fill_between(elapsed, waiting, color="#e76f51", linewidth=0)
    depth.set(ylabel="waiting", ylim=(0, None))
    started = started[started["scored"]]
    shown = started[:: len(started) // MOST_POINTS + 1]
    areas = 4 + 60 * shown["size"] / capacity
    waited = (shown["start"] - shown["submit"]) / HOUR
    waits.scatter((shown["submit"] - origin) / seconds, waited, areas, color="#2a9d8f", alpha=0.6, linewidths=0)
    waits.set_yscale("symlog", linthresh=0.1)
    waits.set_yticks([0, 0.1, 1, 10, 100], ["0", "0.1", "1", "10", "100"])
    waits.set(ylabel="wait (h)", ylim=(-0.03, max(300, 2 * waited.max(initial=0))), xlim=(0, elapsed[-1]))
    waits.set_xlabel(f"{unit} (a dot is a job as submitted, drawn by size)")


def _total_by(times: np.ndarray, events: np.ndarray, amounts: np.ndarray | None = None) -> np.ndarray:
    """The count of the events up to each time, or the sum of their amounts."""
    return np.bincount(np.searchsorted(times, events), amounts, len(times) + 1).cumsum()[: len(times)]
