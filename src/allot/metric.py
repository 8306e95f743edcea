"""A measure of how well an episode went."""

from typing import NamedTuple

import numpy as np


class Metric(NamedTuple):
    name: str
    higher_is_better: bool = True
    is_share: bool = False  # shown in percent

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
        return f"{value:+,.2f}" if signed else f"{value:,.2f}"
