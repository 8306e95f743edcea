"""A comparison as cells of text, which the terminal, the report and LaTeX all show, and as rows of numbers."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from allot.metric import Metric
from allot.reports.comparison import Comparison, Group
from allot.reports.tables import NO_VALUE, direction, span
from allot.shown import ShownTable, spoken

PROBABILITY = Metric("probability", is_share=True)
PER_SEED = ("seed", "test", "validation", "rule", "rule_test", "steps", "seconds", "name")


def groups_table(comparison: Comparison) -> ShownTable:
    metric = comparison.metric
    return ShownTable(
        f"{comparison.problem}: {spoken(metric.name)} as interquartile means over seeds; {direction(metric)}. "
        "Rows are ranked on validation. Steps and seconds are medians.",
        ("", "seeds", "validation", "test", "95% interval", "best rule", "steps", "seconds"),
        [_row(group, metric) for group in comparison.groups],
    )


def _row(group: Group, metric: Metric) -> tuple[str, ...]:
    return (
        group.label,
        str(len(group.runs)),
        metric.show(group.validation.value),
        metric.show(group.test.value),
        span(metric, group.test.interval, signed=False) or NO_VALUE,
        f"{group.runs[0].rule} {metric.show(group.runs[0].rule_test)}",
        f"{np.median(group.each('steps')):,.0f}",
        f"{np.median(group.each('seconds')):,.1f}",
    )


def improvements_table(comparison: Comparison) -> ShownTable | None:
    """Pairs in which a side has one seed are left out: their probability is all or nothing."""
    rows = [
        (f"{ours} over {theirs}", PROBABILITY.show(value), span(PROBABILITY, interval, signed=False))
        for (ours, theirs), (value, interval) in comparison.improvements.items()
        if interval
    ]
    caption = "Probability of improvement: that a run of the one has a better test score than a run of the other."
    return ShownTable(caption, ("", "probability", "95% interval"), rows) if rows else None


def settings_table(comparison: Comparison) -> ShownTable | None:
    keys = comparison.differing_keys
    rows = [(key, *(group.runs[0].settings.get(key, NO_VALUE) for group in comparison.groups)) for key in keys]
    headings = "", *(f"row {number}" for number in range(1, len(comparison.groups) + 1))
    return ShownTable("Every setting that differs, for each row of the first table.", headings, rows) if rows else None


def per_seed_rows(comparisons: Sequence[Comparison]) -> tuple[tuple[str, ...], list[tuple[Any, ...]]]:
    """The columns, and one row for each run, with the settings that differ in full."""
    keys = list(dict.fromkeys(key for comparison in comparisons for key in comparison.differing_keys))
    rows = [
        (
            *(comparison.problem, comparison.metric.name, group.label),
            *(getattr(run, field) for field in PER_SEED),
            *(run.settings.get(key) for key in keys),
        )
        for comparison in comparisons
        for group in comparison.groups
        for run in group.runs
    ]
    return ("problem", "metric", "group", *PER_SEED, *(f"setting.{key}" for key in keys)), rows
