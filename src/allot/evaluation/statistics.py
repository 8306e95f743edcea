"""The difference between two contenders on the same instances, with an interval."""

from typing import NamedTuple

import numpy as np

Interval = tuple[float, float]
RESAMPLES = 2_000
MOST_SHRINKING = 3  # times, of the standard error in a resample that has drawn the same few parts again and again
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


def resampled_difference(
    ours: np.ndarray, theirs: np.ndarray, weights: np.ndarray, confidence: float = 0.95
) -> Difference:
    """The weighted mean of ours − theirs over parts such as weeks, whose values are not negative.

    Busy weeks are bad under every order, so the ratio of the two means varies far less than their difference. The
    interval is the ratio's, by a studentised bootstrap of its logarithm, and is never narrower than Student's t.
    """
    from scipy.special import stdtrit

    def log_ratio_and_error(parts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        totals = np.stack([ours[parts], theirs[parts]]) * weights[parts] + np.finfo(float).eps
        sums = totals.sum(-1)
        own_shares, their_shares = totals / sums[..., None]
        # A part that dominates pulls the ratio towards its own, and so hides its error. This undoes that.
        errors = (own_shares - their_shares) / (1 - np.minimum(own_shares, their_shares)).clip(min=1 / count)
        return np.log(sums[0] / sums[1]), np.sqrt((errors**2).sum(-1))

    count, their_mean = len(ours), float(np.average(theirs, weights=weights))
    mean = float(np.average(ours, weights=weights)) - their_mean
    if count < 2:
        return Difference(mean, None)
    if not their_mean or np.array_equal(ours, theirs):
        return paired_difference(ours, theirs)._replace(mean=mean)
    log_ratio, error = log_ratio_and_error(np.arange(count))
    log_ratios, errors = log_ratio_and_error(np.random.default_rng(0).integers(count, size=(RESAMPLES, count)))
    studentised = (log_ratios - log_ratio) / np.maximum(errors, error / MOST_SHRINKING + np.finfo(float).eps)
    low, high = np.quantile(studentised, [(1 - confidence) / 2, (1 + confidence) / 2])
    student = stdtrit(count - 1, (1 + confidence) / 2)
    lowest, highest = np.expm1(log_ratio - error * np.array([max(high, student), min(low, -student)])) * their_mean
    return Difference(mean, (float(lowest), float(highest)))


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
