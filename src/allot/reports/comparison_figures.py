"""A comparison's figures, each as SVG for the report and as PDF for papers."""

from collections.abc import Callable
from textwrap import fill
from typing import TYPE_CHECKING

import numpy as np

from allot.evaluation.seeds import bootstrap_ends, interquartile_mean
from allot.reports.comparison import Comparison, Group
from allot.reports.figures import chart, encoded, label_axes
from allot.runs.history import BEST_RULE, History
from allot.shown import spoken

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Encodings = dict[str, bytes]  # by file suffix
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#8c6d31")  # a group each
MARKERS = "osD^vPX*"  # for print without colour
CLOCKS: dict[str, Callable[[History], np.ndarray]] = {
    "steps": lambda history: history.validation.steps,
    "seconds": lambda history: history.seconds_at(history.validation.steps),
}
MOST_POINTS = 50
LINE_INCHES = 0.16


def draw_figures(comparison: Comparison) -> dict[str, Encodings]:
    """Only as many groups are drawn as there are colours: the best on validation."""
    groups = comparison.groups[: len(COLOURS)]
    curves = {f"curves_by_{clock}": _curves(comparison, groups, clock) for clock in CLOCKS}
    return curves | {"test_scores": _scores(comparison, groups)}


def _scores(comparison: Comparison, groups: list[Group]) -> Encodings:
    from matplotlib.ticker import PercentFormatter

    labels = [fill(group.label, 32) for group in groups]
    lines = max(label.count("\n") for label in labels) + 2.5
    with chart(1.3 + LINE_INCHES * lines * len(groups)) as axes:
        for row, (group, colour) in enumerate(zip(groups, COLOURS, strict=False)):
            value, interval = group.test
            axes.hlines(row, *(interval or (value, value)), color=colour, lw=9, alpha=0.3)
            axes.plot(value, row, "|", color=colour, ms=14, mew=2)
            axes.plot(group.each("test"), np.full(len(group.runs), row + 0.25), ".", color=colour, ms=4)
            rule = group.runs[0].rule_test
            axes.vlines(rule, row - 0.5, row + 0.5, "grey", "--", lw=1, label="" if row else "best rule")
        axes.set_yticks(range(len(groups)), labels, fontsize=9)
        axes.set(ylim=(len(groups) - 0.5, -0.5), xlabel=f"{spoken(comparison.metric.name)} on test")
        axes.locator_params("x", nbins=4)
        if comparison.metric.is_share:
            axes.xaxis.set_major_formatter(PercentFormatter(1))
        return _finished(axes)


def _curves(comparison: Comparison, groups: list[Group], clock: str) -> Encodings:
    labels, metric = [fill(group.label, 60) for group in groups], comparison.metric
    with chart(3 + LINE_INCHES * sum(label.count("\n") + 1.2 for label in labels)) as axes:
        for group, label, colour, marker in zip(groups, labels, COLOURS, MARKERS, strict=False):
            times, scores = _aligned([run.history for run in group.runs], clock)
            axes.plot(times, interquartile_mean(scores), color=colour, marker=marker, ms=3, lw=1.3, label=label)
            if len(group.runs) > 1:
                axes.fill_between(times, *bootstrap_ends(interquartile_mean, scores), color=colour, alpha=0.2, lw=0)
        for number, rule in enumerate({group.runs[0].history.curve(BEST_RULE).values[-1] for group in groups}):
            axes.axhline(rule, color="grey", linestyle="--", lw=1, label="" if number else "best rule")
        label_axes(axes, clock, f"{spoken(metric.name)} on validation", metric.is_share)
        return _finished(axes)


def _aligned(histories: list[History], clock: str) -> tuple[np.ndarray, np.ndarray]:
    """Times that every seed has reached, and scores[times, seeds] between each seed's validations."""
    curves = [(CLOCKS[clock](history), history.validation.values) for history in histories]
    first, last = max(times[0] for times, _ in curves), min(times[-1] for times, _ in curves)
    shared = np.linspace(first, max(first, last), min(MOST_POINTS, *(len(times) for times, _ in curves)))
    return shared, np.stack([np.interp(shared, *curve) for curve in curves], axis=-1)


def _finished(axes: Axes) -> Encodings:
    axes.figure.legend(loc="outside lower left")
    return {kind: encoded(axes.figure, kind) for kind in ("svg", "pdf")}
