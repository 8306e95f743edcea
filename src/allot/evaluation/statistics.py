"""The difference between two contenders on the same instances, with an interval."""

from typing import NamedTuple

import numpy as np

Interval = tuple[float, float]
SLOW_WAVES = 14  # of a series; the variance of its mean depends only on how it moves slowly
CORRELATIONS = np.tanh(np.linspace(0, 1.7, 18))  # between neighbours, from 0 to 0.94


class Difference(NamedTuple):
    mean: float
    interval: Interval | None  # one instance gives none

    @property
    def clear_sign(self) -> int:
        """1 if all of the interval is above zero, -1 if all is below, else 0."""
        low, high = self.interval or (0.0, 0.0)
        return int(low > 0) - int(high < 0)


def paired_difference(
    ours: np.ndarray, theirs: np.ndarray, confidence: float = 0.95, consecutive: bool = False
) -> Difference:
    """The mean of ours − theirs. Its interval is Student's t, or a wider one for consecutive stretches of a log."""
    from scipy.special import stdtrit  # slow to import, and `allot solve` compares nothing

    differences, count = ours - theirs, len(ours)
    mean = float(differences.mean())
    if count < 2:
        return Difference(mean, None)
    quantile = (1 + confidence) / 2
    half_width = float(stdtrit(count - 1, quantile) * differences.std(ddof=1) / np.sqrt(count))
    if consecutive and half_width > 1e-12 * abs(mean):
        half_width = max(half_width, _half_width_of_series(differences, quantile))
    return Difference(mean, (mean - half_width, mean + half_width))


def _half_width_of_series(series: np.ndarray, quantile: float) -> float:
    """For the mean of a series whose neighbours may be alike, as when a busy week spans many windows.

    Each correlation ρ gives a t interval, from the series' slowest cosine waves and the spectrum of an autoregression.
    These are mixed by how well each ρ explains the waves. A block bootstrap covers far too seldom on a dozen windows.
    """
    from scipy.fft import dct
    from scipy.optimize import brentq
    from scipy.special import softmax, stdtr

    count, rho = len(series), CORRELATIONS[:, None]
    waves = dct(series - series.mean(), norm="ortho")[1 : SLOW_WAVES + 1]
    frequencies = np.pi * np.arange(1, len(waves) + 1) / count
    spectra = (1 - rho**2) / (1 - 2 * rho * np.cos(frequencies) + rho**2)  # [ρ, waves]
    variances = (waves**2 / spectra).mean(1).clip(min=np.finfo(float).tiny)
    weights = softmax(-(np.log(spectra).sum(1) + len(waves) * np.log(variances)) / 2)

    lags = np.arange(1, count)
    standard_errors = np.sqrt(variances * (count + 2 * ((count - lags) * rho**lags).sum(1))) / count

    def excess(multiple: float) -> float:
        return weights @ stdtr(len(waves), multiple * standard_errors.max() / standard_errors) - quantile

    return float(brentq(excess, 0, 1e6) * standard_errors.max())
