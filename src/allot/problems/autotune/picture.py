"""Load, misses and knobs over an episode."""

import numpy as np
from matplotlib.figure import FigureBase

from allot.problems.autotune.state import State


def draw(figure: FigureBase, state: State) -> None:
    history = state.history[: state.server.step]
    steps, (load, knobs) = np.arange(len(history)), figure.subplots(2, 1, sharex=True)
    load.fill_between(steps, history["arrivals"], step="post", color="#b8c4d6", label="arrived")
    load.fill_between(steps, history["missed"], step="post", color="#e76f51", label="missed")
    for name, colour in (("workers", "#2a9d8f"), ("batch", "#457b9d"), ("wait", "#e9c46a")):
        knobs.step(steps, history[name], where="post", color=colour, label=name, linewidth=1)
    load.set(ylabel="requests", xlim=(0, state.server.steps))
    knobs.set(ylabel="knobs", xlabel="step")
    for axes in (load, knobs):
        axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=3, frameon=False, borderaxespad=0)
