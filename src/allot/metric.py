"""A measure of how well an episode went, and a limit on how much worse it may get."""

from typing import NamedTuple

import numpy as np

from allot.shown import in_words

TEN_POINTS = 0.1


class Metric(NamedTuple):
    name: str
    higher_is_better: bool = True
    is_share: bool = False  # shown in percent
    is_duration: bool = False  # in seconds, and shown in words
    meaning: str = ""  # for reports

    @property
    def sign(self) -> int:
        return 1 if self.higher_is_better else -1

    def mean(self, episodes: np.ndarray) -> float:
        return float(episodes[self.name].mean())

    def merit(self, episodes: np.ndarray) -> float:
        """The mean, turned so that more is better."""
        return self.sign * self.mean(episodes)

    def show(self, value: float, signed: bool = False) -> str:
        if self.is_share:
            return f"{100 * value:+.1f}" if signed else f"{value:.1%}"
        if self.is_duration:
            return ("-" if value < 0 else "+" if signed else "") + in_words(abs(value))
        return f"{value:+,.2f}" if signed else f"{value:,.2f}"


class Guard(NamedTuple):
    """A measure that may be worse than under today's way only by a margin."""

    metric: Metric
    margin: float  # for a share, the difference, so that 0.01 is a point; else the ratio

    def limit(self, today: float) -> float:
        if self.metric.is_share:
            return today - self.metric.sign * self.margin
        if self.metric.higher_is_better:
            return today - abs(today) * (1 - 1 / self.margin)
        return today + abs(today) * (self.margin - 1)

    def excess(self, value: float, today: float) -> float:
        """How far past the limit the value is, relative to the two or to ten points. 0 keeps the guard, as NaN does."""
        limit = self.limit(today)
        beyond = self.metric.sign * (limit - value)
        if not beyond > 1e-9 * abs(limit):
            return 0.0
        return beyond / (TEN_POINTS if self.metric.is_share else max(abs(limit), abs(value)))

    def tightened(self, share: float) -> Guard:
        """With only that share of its margin."""
        return self._replace(margin=share * self.margin if self.metric.is_share else self.margin**share)
