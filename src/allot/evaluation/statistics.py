"""Paired comparison."""

from typing import NamedTuple

import numpy as np

Interval = tuple[float, float]


class Difference(NamedTuple):
    mean: float
    interval: Interval | None  # one instance gives none

    @property
    def clear_sign(self) -> int:
        """1 if all of the interval is above zero, -1 if all is below, else 0."""
        low, high = self.interval or (0.0, 0.0)
        return int(low > 0) - int(high < 0)


def paired_difference(ours: np.ndarray, theirs: np.ndarray, confidence: float = 0.95) -> Difference:
    """The mean of ours − theirs over the same instances, with Student's t interval."""
    from scipy.special import stdtrit  # slow to import, and `allot solve` compares nothing

    differences, count = ours - theirs, len(ours)
    mean = float(differences.mean())
    if count < 2:
        return Difference(mean, None)
    half_width = float(stdtrit(count - 1, (1 + confidence) / 2) * differences.std(ddof=1) / np.sqrt(count))
    return Difference(mean, (mean - half_width, mean + half_width))
