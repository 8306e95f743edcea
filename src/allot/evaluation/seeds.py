"""Statistics over the seeds of training, after Agarwal et al., 2021. Seeds lie along the last axis."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.stats import bootstrap, mannwhitneyu, trim_mean

RESAMPLES = 2000


class Estimate(NamedTuple):
    value: float
    interval: tuple[float, float] | None  # 95%; one seed gives none


def interquartile_mean(scores: np.ndarray, axis: int = -1) -> np.ndarray:
    """The mean without the lowest and the highest quarter, rounded down: of three seeds, all count."""
    return trim_mean(scores, 0.25, axis=axis)


def bootstrap_ends(statistic: Callable[..., np.ndarray], *samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Those of a percentile interval. Each sample is resampled on its own."""
    found = bootstrap(samples, statistic, n_resamples=RESAMPLES, method="percentile", axis=-1, rng=0)
    return found.confidence_interval


def typical_score(scores: np.ndarray) -> Estimate:
    return _estimate(interquartile_mean, scores)


def probability_of_improvement(ours: np.ndarray, theirs: np.ndarray) -> Estimate:
    """P(X > Y) + P(X = Y) / 2, for a run X of ours and a run Y of theirs."""

    def share_of_wins(ours: np.ndarray, theirs: np.ndarray, axis: int = -1) -> np.ndarray:
        wins = mannwhitneyu(ours, theirs, axis=axis, method="asymptotic").statistic
        return wins / (ours.shape[axis] * theirs.shape[axis])

    return _estimate(share_of_wins, ours, theirs)


def _estimate(statistic: Callable[..., np.ndarray], *samples: np.ndarray) -> Estimate:
    value = float(statistic(*samples))
    if min(map(len, samples)) < 2:
        return Estimate(value, None)
    low, high = bootstrap_ends(statistic, *samples)
    return Estimate(value, (float(low), float(high)))
