"""A forest plot, as positions for the page to draw: its text then keeps its size on any screen."""

from collections.abc import Mapping
from typing import NamedTuple

from allot.evaluation.statistics import Difference
from allot.metric import Metric

MARGIN = 4  # percent of the width, at each side


class Mark(NamedTuple):
    """Positions are percentages of the width."""

    label: str
    low: float
    middle: float
    high: float
    standing: int  # 1 if clearly better than the line, -1 if clearly worse, else 0


class Forest(NamedTuple):
    marks: list[Mark]
    line: float
    ends: tuple[str, str]  # the values at the left and the right


def forest(metric: Metric, differences: Mapping[str, Difference]) -> Forest:
    ends = [interval or (mean, mean) for mean, interval in differences.values()]
    left, right = min([0, *(low for low, _ in ends)]), max([0, *(high for _, high in ends)])

    def position(value: float) -> float:
        share = (value - left) / (right - left) if right > left else 0.5
        return round(MARGIN + (100 - 2 * MARGIN) * share, 2)

    marks = [
        Mark(label, position(low), position(each.mean), position(high), metric.sign * each.clear_sign)
        for (label, each), (low, high) in zip(differences.items(), ends, strict=True)
    ]
    return Forest(marks, position(0), (metric.show(left, signed=True), metric.show(right, signed=True)))
