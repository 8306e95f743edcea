"""Results as cells of text, which the terminal and the report both show."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from allot.data.text import counted
from allot.evaluation.results import POLICY, Results, mean_metrics
from allot.evaluation.statistics import Interval
from allot.metric import Metric
from allot.problems.problem import Problem

NO_VALUE = "-"
MOST_LOSSES = 10


class Strong(str):
    """A cell shown in bold."""


class ShownTable(NamedTuple):
    """The first column names the rows, and the others hold figures."""

    caption: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]


def spoken(name: str) -> str:
    """A metric's name as a heading, which may wrap between its words."""
    return name.replace("_", " ")


def direction(metric: Metric) -> str:
    return f"{'higher' if metric.higher_is_better else 'lower'} is better"


def span(metric: Metric, interval: Interval | None, signed: bool = True) -> str:
    return " to ".join(metric.show(end, signed) for end in interval or ())


def row_label(results: Results, name: str) -> str:
    return f"{name} *" if name == results.rules["best"] else name


def scores_table(results: Results) -> ShownTable:
    metric = results.metric
    ours = Strong(POLICY), Strong(metric.show(results.scores[POLICY])), "", ""
    return ShownTable(
        f"Means over {counted(results.instances, 'instance')}; {direction(metric)}. * is the best rule on validation.",
        ("", spoken(metric.name), "policy minus rule", "95% interval"),
        [ours, *((row_label(results, name), *_against(results, name)) for name in results.rivals)],
    )


def measures_tables(results: Results) -> list[ShownTable]:
    """The other measures, and then all of them on the unbroken period."""
    tables = []
    if results.reported:
        caption = "Other measures, each a mean over the instances that have it."
        tables.append(_measures(results, results.reported, caption))
    if results.unbroken is not None:
        caption = "The same period in one unbroken replay, with no fresh start between windows."
        tables.append(_measures(results.unbroken, (results.metric, *results.reported), caption))
    return tables


def _measures(results: Results, metrics: Sequence[Metric], caption: str) -> ShownTable:
    names = POLICY, *results.rivals
    columns = [_best_in_bold(metric, [results.metrics[name].get(metric.name) for name in names]) for metric in metrics]
    return ShownTable(
        caption,
        ("", *(spoken(metric.name) for metric in metrics)),
        [(row_label(results, name), *cells) for name, *cells in zip(names, *columns, strict=True)],
    )


def groups_table(results: Results) -> ShownTable | None:
    best, show = results.rules["best"], results.metric.show
    rows = [
        (label, f"{group.instances:,}", show(group.scores[POLICY]), *_against(group, best))
        for label, group in results.by_group().items()
    ]
    headings = results.grouped_by, "count", POLICY, best, "difference", "95% interval"
    return ShownTable(f"The policy against the best rule, by {results.grouped_by}.", headings, rows) if rows else None


def losses_table(results: Results, instance_names: Sequence[str]) -> ShownTable:
    metric, best = results.metric, results.rules["best"]
    ours, theirs, show = results.per_instance(POLICY), results.per_instance(best), metric.show
    lead = metric.sign * (ours - theirs)
    wins, losses = int((lead > 0).sum()), int((lead < 0).sum())
    return ShownTable(
        f"Instances against {best}: {wins:,} won, {len(lead) - wins - losses:,} tied and {losses:,} lost.",
        ("instance", POLICY, best, "difference"),
        [
            (instance_names[at], show(ours[at]), show(theirs[at]), show(ours[at] - theirs[at], signed=True))
            for at in lead.argsort(kind="stable")[: min(losses, MOST_LOSSES)]
        ],
    )


def remarks(results: Results) -> list[str]:
    """Findings that fit no table."""
    found = []
    if results.optimum:
        shares = (f"{name} {results.scores[name] / results.optimum:.2%}" for name in (POLICY, results.rules["best"]))
        found.append(f"Of the exact optimum, {results.metric.show(results.optimum)}: {', '.join(shares)}.")
    if results.solved is not None:
        (score, bound, proved), show = results.exact, results.metric.show
        found.append(f"The exact solver's plans score {show(score)}, with {proved:,} proved optimal.")
        if bound is not None:
            found[-1] += f" No plans can pass {show(bound)}, {show(bound - results.scores[POLICY])} above the policy."
    if results.unseen_states is not None:
        found.append(f"{results.unseen_states:.1%} of the states met here were never seen in training.")
    return found


def plan_summary(problem: Problem, episodes: np.ndarray) -> str:
    """How the plans that `allot solve` wrote turn out."""
    means = mean_metrics(episodes)
    metrics = {metric.name: metric for metric in (problem.metric, *problem.reported) if metric.name in means}
    shown = ", ".join(f"{spoken(name)} {metric.show(means[name])}" for name, metric in metrics.items())
    return (
        f"This plan gives: {shown}."
        if len(episodes) == 1
        else f"These {len(episodes):,} plans give, on average: {shown}."
    )


def _against(results: Results, rule: str) -> tuple[str, str, str]:
    (mean, interval), metric = results.differences[rule], results.metric
    return metric.show(results.scores[rule]), metric.show(mean, signed=True), span(metric, interval)


def _best_in_bold(metric: Metric, values: Sequence[float | None]) -> list[str]:
    cells = [NO_VALUE if value is None else metric.show(value) for value in values]
    if len(set(cells) - {NO_VALUE}) < 2:
        return cells
    best = metric.show(metric.sign * max(metric.sign * value for value in values if value is not None))
    return [Strong(cell) if cell == best else cell for cell in cells]
