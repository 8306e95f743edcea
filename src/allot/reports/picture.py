"""The problem's own picture of one instance, under the two contenders that matter most."""

import io
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from allot.evaluation.contest import contenders
from allot.evaluation.playing import play_simulated
from allot.evaluation.results import Results
from allot.networks.policy import Policy
from allot.problems.simulated import SimulatedProblem
from allot.reports.figures import new_figure
from allot.shown import spoken

if TYPE_CHECKING:
    from matplotlib.figure import Figure

HEIGHT, DPI = 3.8, 150


class Panel(NamedTuple):
    title: str
    pixels: np.ndarray


def typical_instance(results: Results) -> int:
    """That of median difference, among the quarter with the largest scores, which have most to show."""
    ours, theirs = (results.episodes[name][results.metric.name] for name in _pictured(results))
    busiest = (ours + theirs).argsort(kind="stable")[3 * len(ours) // 4 :]
    return int(busiest[(ours - theirs)[busiest].argsort(kind="stable")[len(busiest) // 2]])


def _pictured(results: Results) -> tuple[str, str]:
    if results.today is not None and results.chosen != results.today:
        return results.chosen, results.today
    return results.subject, results.opponent


def draw_panels(problem: SimulatedProblem, policy: Policy | None, results: Results, instance: int) -> list[Panel]:
    ticket, metric = results.sample.tickets[instance : instance + 1], results.metric
    actors = contenders(problem, policy, results.rules) | results.searches
    figures = {}
    for name in _pictured(results):
        played = results.replays.get(name) or play_simulated(problem, actors[name], ticket)
        title = f"{name}: {spoken(metric.name)} {metric.show(results.episodes[name][metric.name][instance])}"
        figure = figures[title] = new_figure(HEIGHT, dpi=DPI)
        problem.draw(figure, played.state_of(0))
        figure.suptitle(title, fontweight="bold", parse_math=False)
    if len(figures) == 2:
        _share_limits(*figures.values())
    return [Panel(title, _pixels(figure)) for title, figure in figures.items()]


def _share_limits(one: Figure, other: Figure) -> None:
    """Pictures side by side mislead unless their scales agree."""
    for pair in zip(one.axes, other.axes, strict=False):
        if pair[0].get_label() != "<colorbar>":  # which belongs to its own image
            xs = [end for axes in pair for end in axes.get_xlim()]
            ys = [end for axes in pair for end in axes.get_ylim()]
            for axes in pair:
                axes.set_xbound(min(xs), max(xs))
                axes.set_ybound(min(ys), max(ys))


def _pixels(figure: Figure) -> np.ndarray:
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


def plan_picture(draw: Callable[[Figure], None]) -> bytes:
    from matplotlib.figure import Figure  # slow to import

    figure, file = Figure((9, 4.5), layout="constrained"), io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the warning prints the character, even if it is an escape
        draw(figure)
        figure.savefig(file, format="png", dpi=90)
    return file.getvalue()
