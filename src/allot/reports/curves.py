"""One run's learning curves."""

from itertools import cycle
from typing import TYPE_CHECKING

from allot.metric import Metric
from allot.reports.figures import OURS, THEIRS, chart, encoded, label_axes
from allot.runs.history import BEST_RULE, History
from allot.shown import spoken

if TYPE_CHECKING:
    from matplotlib.axes import Axes

PHASE_COLOURS = ("#fdf0d5", "#e2f1e7", "#e6e9f8", "#fbe4e6", "#e0f2f7", "#eeeeee")


def validation_curve(history: History, metric: Metric, best_rule: str, chosen_step: int) -> bytes:
    steps, scores = history.validation
    with chart() as axes:
        axes.plot(steps, scores, ".-", color=OURS, label="policy")
        axes.axhline(history.curve(BEST_RULE).values[-1], color=THEIRS, linestyle="--", label=f"best rule, {best_rule}")
        if (chosen := steps == chosen_step).any():
            axes.plot(steps[chosen], scores[chosen], "o", color="black", fillstyle="none", ms=10, label="this policy")
        return _finished(axes, history, metric, "Validation instances")


def training_curve(history: History, metric: Metric) -> bytes:
    with chart() as axes:
        axes.plot(*history.curve(f"train/{metric.name}"), ".-", color=OURS, lw=1, ms=2, label="policy, exploring")
        return _finished(axes, history, metric, "Training episodes")


def _finished(axes: Axes, history: History, metric: Metric, title: str) -> bytes:
    phases = [phase for phase in history.phases if phase.end > phase.start]
    if len(phases) > 1:
        for phase, colour in zip(phases, cycle(PHASE_COLOURS)):
            axes.axvspan(phase.start, phase.end, color=colour, linewidth=0, zorder=0, label=f"phase {phase.name}")
    label_axes(axes, "steps", spoken(metric.name), metric.is_share)
    axes.set_title(title, loc="left")
    axes.figure.legend(loc="outside lower center", ncols=3, columnspacing=1, handlelength=1.4)
    return encoded(axes.figure, "svg")
