"""Choosing on validation: the best contender that keeps the guards, if it is clearly better than today's way."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from allot.envs.interface import EPISODE_ORIGIN
from allot.evaluation.statistics import paired_difference
from allot.metric import Guard, Metric

POLICY = "policy"
TUNED_MARGIN = 0.6  # of each guard's; the rest is left for the luck of other instances


def mean_metrics(episodes: np.ndarray) -> dict[str, float]:
    """The mean of everything measured, over the episodes that have it. What none has is left out."""
    names = (name for name in episodes.dtype.names or () if name not in EPISODE_ORIGIN)
    return {name: float(np.nanmean(episodes[name])) for name in names if not np.isnan(episodes[name]).all()}


def excesses(guards: Iterable[Guard], ours: Mapping[str, float], todays: Mapping[str, float]) -> dict[str, float]:
    """For each guard that these means break, by how much."""
    shared = (guard for guard in guards if guard.metric.name in ours and guard.metric.name in todays)
    found = {guard.metric.name: guard.excess(ours[guard.metric.name], todays[guard.metric.name]) for guard in shared}
    return {name: excess for name, excess in found.items() if excess}


class Yardstick(NamedTuple):
    """Today's way on some instances. Other episodes of the same instances are measured against it."""

    metric: Metric
    guards: tuple[Guard, ...]
    todays: np.ndarray

    def tightened(self) -> Yardstick:
        """For picking among many near-equals, of which the best is apt to lie just inside a limit."""
        return self._replace(guards=tuple(guard.tightened(TUNED_MARGIN) for guard in self.guards))

    def excesses(self, episodes: np.ndarray) -> dict[str, float]:
        return excesses(self.guards, mean_metrics(episodes), mean_metrics(self.todays)) if self.guards else {}

    def rank(self, episodes: np.ndarray) -> tuple[float, float]:
        """More is better. Keeping the guards comes first."""
        return -sum(self.excesses(episodes).values()), self.metric.merit(episodes)

    def is_passed_by(self, episodes: np.ndarray) -> bool:
        name = self.metric.name
        is_clearly_better = paired_difference(episodes[name], self.todays[name]).clear_sign == self.metric.sign
        return is_clearly_better and not self.excesses(episodes)
