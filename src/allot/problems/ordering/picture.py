"""Value earned against effort spent."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import FigureBase

from allot.data.text import shortened
from allot.problems.ordering.earnings import fits
from allot.problems.ordering.state import OPEN, State

MOST_LABELS = 25


def draw(figure: FigureBase, state: State, ids: Sequence[str] = ()) -> None:
    roadmap, axes = state.roadmap, figure.subplots()
    items = state.items[: roadmap.items]
    picked = np.flatnonzero((items["position"] != OPEN) & fits(roadmap, items["finish"]))
    picked = picked[items["position"][picked].argsort()]
    times, earned = items["finish"][picked], items["earned"][picked].cumsum()
    axes.step([0, *times, roadmap.budget], [0, *earned, roadmap.earned], where="post", color="#2a9d8f", linewidth=2)
    axes.plot(times, earned, "o", color="#2a9d8f", markersize=4)
    if len(picked) <= MOST_LABELS:
        for index, point in zip(picked.tolist(), zip(times, earned, strict=True), strict=True):
            label = shortened(ids[index], 24) if ids else str(index + 1)
            axes.annotate(label, point, (-4, 3), textcoords="offset points", ha="right", fontsize=8, parse_math=False)
    axes.axvline(roadmap.budget, color="#e76f51", linestyle="--", label="budget")
    axes.set(
        xlabel="effort spent" if ids else "effort spent; items go by their place in the list", ylabel="value earned"
    )
    axes.set_xlim(-0.08 * roadmap.budget, 1.03 * roadmap.budget)
    axes.margins(y=0.08)
    title = f"{len(picked)} of {roadmap.items} items within the budget earn {roadmap.earned:,.1f}"
    axes.set_title(title, loc="left", fontsize=10)
    axes.legend(loc="lower center", frameon=False)
