"""A Gantt chart of an episode so far."""

import numpy as np
from matplotlib.figure import FigureBase
from matplotlib.patches import Patch

from allot.problems.scheduling.state import COMPLETED, FREE, MISSED, RUNNING, State

MOST_OUTLINED = 40  # jobs on a GPU; with more, white outlines would hide the bars
COLOURS = {COMPLETED: ("completed", "#2a9d8f"), RUNNING: ("running", "#457b9d"), MISSED: ("missed", "#e76f51")}


def draw(figure: FigureBase, state: State) -> None:
    pool, axes = state.pool, figure.subplots()
    jobs = state.jobs[: pool.arrived]
    edge = "white" if len(jobs) <= MOST_OUTLINED * pool.gpus else "none"
    for status, (_, colour) in COLOURS.items():
        shown = jobs[(jobs["status"] == status) & (jobs["gpu"] != FREE)]
        ends = pool.tick if status == RUNNING else shown["end"] + 1
        axes.barh(shown["gpu"], ends - shown["start"], 0.7, shown["start"], color=colour, edgecolor=edge)
    never_placed = jobs[(jobs["status"] == MISSED) & (jobs["gpu"] == FREE)]
    ticks = np.sort(never_placed["end"]) + 1
    first, count = ticks.searchsorted(ticks), np.bincount(ticks)[ticks]
    places = (np.arange(len(ticks)) - first + 0.5) / count - 0.5  # jobs missed at one tick stand one above another
    axes.plot(ticks, pool.gpus + 0.8 * places, "x", color=COLOURS[MISSED][1])

    labels = [f"{gpu.vram:g} GB, {gpu.speed:g}×" for gpu in state.gpus[: pool.gpus]] + ["never placed"]
    rows = range(pool.gpus, -1, -(pool.gpus // 16 + 1))
    axes.set_yticks(rows, [labels[row] for row in rows])
    axes.set(xlabel="tick", xlim=(0, 1.01 * max(pool.tick, 10)), ylim=(pool.gpus + 0.5, -0.5))
    axes.set_title(f"{pool.completed} completed, {pool.missed} missed, {pool.pending} pending", loc="left", fontsize=10)
    present = (entry for status, entry in COLOURS.items() if status in jobs["status"])
    handles = [Patch(color=colour, label=label) for label, colour in present]
    figure.legend(handles=handles, loc="outside lower center", ncols=3, frameon=False)
