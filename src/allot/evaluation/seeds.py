"""Statistics over the seeds of training, after Agarwal et al., 2021. Seeds lie along the last axis."""

from typing import NamedTuple

import numpy as np

RESAMPLES = 2000
PERCENTILES = (2.5, 97.5)


class Estimate(NamedTuple):
    value: float
    interval: tuple[float, float] | None  # 95%; one seed gives none


def interquartile_mean(scores: np.ndarray) -> np.ndarray:
    """The mean without the lowest and the highest quarter, rounded down: of three seeds, all count."""
    count = scores.shape[-1]
    return np.sort(scores)[..., count // 4 : count - count // 4].mean(-1)


def bootstrap_ends(scores: np.ndarray) -> np.ndarray:
    """The ends of a percentile interval for the interquartile mean: [..., seeds] -> [2, ...]."""
    drawn = _resampled(scores.shape[-1], np.random.default_rng(0))
    return np.percentile(interquartile_mean(scores[..., drawn]), PERCENTILES, axis=-1)


def typical_score(scores: np.ndarray) -> Estimate:
    low, high = bootstrap_ends(scores).tolist()
    return Estimate(float(interquartile_mean(scores)), (low, high) if len(scores) > 1 else None)


def probability_of_improvement(ours: np.ndarray, theirs: np.ndarray) -> Estimate:
    """P(X > Y) + P(X = Y) / 2, for a run X of ours and a run Y of theirs. Each side is resampled on its own."""
    wins, rng = (np.sign(ours[:, None] - theirs) + 1) / 2, np.random.default_rng(0)
    draws = zip(_resampled(len(ours), rng), _resampled(len(theirs), rng), strict=True)
    low, high = np.percentile([wins[rows][:, columns].mean() for rows, columns in draws], PERCENTILES).tolist()
    return Estimate(float(wins.mean()), (low, high) if min(wins.shape) > 1 else None)


def _resampled(count: int, rng: np.random.Generator) -> np.ndarray:
    return rng.integers(count, size=(RESAMPLES, count))
