"""The problem's own picture of one instance, under the policy and under the best rule."""

import io
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from allot import state
from allot.envs.simulator import lane_of
from allot.evaluation.results import POLICY, Results
from allot.evaluation.rules import as_tuned
from allot.evaluation.tables import spoken
from allot.networks.policy import Policy
from allot.problems.problem import SimulatedProblem
from allot.reports.figures import new_figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure

HEIGHT, DPI = 3.8, 150


class Panel(NamedTuple):
    title: str
    pixels: np.ndarray


def typical_instance(results: Results) -> int:
    """That of median difference, among the quarter with the largest scores, which have most to show."""
    ours, theirs = results.per_instance(POLICY), results.per_instance(results.rules["best"])
    busiest = (ours + theirs).argsort(kind="stable")[3 * len(ours) // 4 :]
    return int(busiest[(ours - theirs)[busiest].argsort(kind="stable")[len(busiest) // 2]])


def draw_panels(problem: SimulatedProblem, policy: Policy, results: Results, instance: int) -> list[Panel]:
    ticket, metric, best = results.tickets[instance : instance + 1], results.metric, results.rules["best"]
    if results.searches:
        played = {name: problem.played(results.searches[name], ticket) for name in (POLICY, best)}
    else:
        rule = as_tuned(problem, results.rules, best)
        played = {POLICY: problem.played(policy.act, ticket), best: problem.ruled(*rule, ticket)}
    figures = {}
    for name, envs in played.items():
        title = f"{name}: {spoken(metric.name)} {metric.show(results.per_instance(name)[instance])}"
        figure = figures[title] = new_figure(HEIGHT, dpi=DPI)
        problem.draw(figure, lane_of(envs.batch.states, 0))
        figure.suptitle(title, fontweight="bold", parse_math=False)
    _share_limits(*figures.values())
    return [Panel(title, _pixels(figure)) for title, figure in figures.items()]


def _share_limits(one: "Figure", other: "Figure") -> None:
    """Pictures side by side mislead unless their scales agree."""
    for pair in zip(one.axes, other.axes, strict=False):
        if pair[0].get_label() != "<colorbar>":  # which belongs to its own image
            xs = [end for axes in pair for end in axes.get_xlim()]
            ys = [end for axes in pair for end in axes.get_ylim()]
            for axes in pair:
                axes.set_xbound(min(xs), max(xs))
                axes.set_ybound(min(ys), max(ys))


def _pixels(figure: "Figure") -> np.ndarray:
    from matplotlib.backends.backend_agg import FigureCanvasAgg  # slow to import

    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return np.array(canvas.buffer_rgba())


def as_png(*panels: Panel) -> bytes:
    """Side by side."""
    from matplotlib.image import imsave

    file = io.BytesIO()
    imsave(file, np.hstack([panel.pixels for panel in panels]), format="png")
    return file.getvalue()


def save_figure(figure: "Figure", path: Path) -> None:
    with state.replacing(path) as file:
        figure.savefig(file, format="png", dpi=90)
