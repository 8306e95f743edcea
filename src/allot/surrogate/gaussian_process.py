"""A Gaussian process over knobs, signals and time, whose hyperparameters improve a little at each fit.

    reward = effect(knobs, signals) + load(signals) + level(time) + noise

Each term has the kernel  variance · exp(−½ Σ (Δinput / length)² − |Δtime| / memory).  The last two terms take up what
would have happened under any setting, so that it is not credited to the knobs.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import lapack

# Where a term keeps the logarithms of its hyperparameters. Lengths follow: one for each knob, then for each signal.
VARIANCE, MEMORY, LENGTHS = 0, 1, 2
JITTER = 1e-4  # of the rewards' variance; no service is quite as smooth as the kernel
FIRST_STRIDE, LEAST_STRIDE, MOST_STRIDE = 0.15, 0.02, 0.4  # of a hyperparameter's logarithm


class Points(NamedTuple):
    knobs: np.ndarray  # [N, knobs], each from 0 to 1
    signals: np.ndarray  # [N, signals], standardised
    times: np.ndarray  # [N], in steps


def _inputs(points: Points) -> list[np.ndarray]:
    """What each term depends on, besides time."""
    return [np.hstack([points.knobs, points.signals]), points.signals, points.signals[:, :0]]


def _prior(knobs: int, signals: int) -> tuple[np.ndarray, np.ndarray]:
    """The means and deviations of the hyperparameters' logarithms, for standardised rewards."""
    knob_length = 0.4 * max(knobs / 2, 1) ** 0.25  # among many knobs, each is likely to matter less
    effect = [(1.5, 0.4), (60_000, 0.7), *[(knob_length, 0.3)] * knobs, *[(3.0, 0.6)] * signals]
    # The load's term is large and smooth. Else a fall in load would be taken for a fault of the present setting.
    load = [(10.0, 0.7), (200_000, 0.7), *[(5.0, 0.5)] * signals]
    level = [(0.1, 2.0), (300, 1.0)]
    noise = [(1.0, 0.5)]  # as a multiple of what was measured
    medians, deviations = np.array([*effect, *load, *level, *noise]).T
    return np.log(medians), deviations


class GaussianProcess:
    def __init__(self, knobs: int, signals: int) -> None:
        self._prior_means, self._prior_deviations = _prior(knobs, signals)
        self._ends = np.cumsum([LENGTHS + knobs + signals, LENGTHS + signals, LENGTHS])
        self.logs = self._prior_means.copy()  # the hyperparameters
        self.strides = np.full(len(self.logs), FIRST_STRIDE)  # signed: the last step of each

    def fit(self, points: Points, rewards: np.ndarray, noise: np.ndarray, improvements: int = 0) -> None:
        """Condition on standardised rewards with these noise variances, after improving the hyperparameters."""
        self._points = points
        for remaining in range(improvements, -1, -1):
            self._terms = np.split(np.exp(self.logs), self._ends)[:-1]
            parts = self._kernels(points, points)
            self.kernel = parts[0] + parts[1] + parts[2]
            self.noise = self._assumed(noise)
            factor, _ = lapack.dpotrf(self.kernel + np.diag(self.noise), lower=True)
            self._whitener, _ = lapack.dtrtri(factor, lower=True)
            self._weights = self._whitener.T @ (self._whitener @ rewards)
            if remaining:
                self._ascend(self._gradient(parts))

    def add(self, point: Points, reward: float, noise: float) -> float:
        """Condition on one more point, in quadratic time. Returns how many deviations it lay from what was expected."""
        cross = np.sum(self._kernels(point, self._points), axis=0)[0]
        whitened = self._whitener @ cross
        unexplained = max(sum(term[VARIANCE] for term in self._terms) - whitened @ whitened, 0)
        deviation = np.sqrt(unexplained + self._assumed(noise))
        error = (reward - cross @ self._weights) / deviation
        whitener = np.zeros((len(cross) + 1, len(cross) + 1))
        whitener[:-1, :-1], whitener[-1] = self._whitener, np.append(-whitened @ self._whitener, 1) / deviation
        self._whitener, self._weights = whitener, np.append(self._weights, 0) + whitener[-1] * error
        self._points = Points(*map(np.concatenate, zip(self._points, point, strict=True)))
        return float(error)

    def predict(self, points: Points) -> np.ndarray:
        """The mean reward at each point."""
        return np.sum(self._kernels(points, self._points), axis=0) @ self._weights

    def compare(self, points: Points) -> tuple[np.ndarray, np.ndarray]:
        """The mean and deviation of each point's reward less the first's, where all share their signals and time."""
        effect, inputs = self._terms[0], _inputs(points)[0]
        cross = _kernel(effect, inputs, _inputs(self._points)[0], np.abs(points.times[:1, None] - self._points.times))
        cross = cross - cross[0]
        prior = 2 * (effect[VARIANCE] - _kernel(effect, inputs, inputs[:1], np.zeros((1, 1)))[:, 0])
        return cross @ self._weights, np.sqrt((prior - np.square(cross @ self._whitener.T).sum(1)).clip(0))

    def _assumed(self, noise: Any) -> Any:
        """Noise that lingers from step to step is larger, in a mean, than its measure says."""
        return np.exp(self.logs[-1]) * noise + JITTER

    def _kernels(self, these: Points, those: Points) -> list[np.ndarray]:
        gaps = np.abs(these.times[:, None] - those.times)
        return [_kernel(*term, gaps) for term in zip(self._terms, _inputs(these), _inputs(those), strict=True)]

    def _gradient(self, parts: list[np.ndarray]) -> np.ndarray:
        """Of the log posterior:  ½ tr((ααᵀ − K⁻¹) ∂K)  (Rasmussen and Williams, equation 5.9), plus the prior's."""
        slack = (np.outer(self._weights, self._weights) - self._whitener.T @ self._whitener) / 2
        gaps = np.abs(self._points.times[:, None] - self._points.times)
        gradient = []
        for term, inputs, part in zip(self._terms, _inputs(self._points), parts, strict=True):
            weighted, scaled = slack * part, inputs / term[LENGTHS:]
            by_length = 2 * (weighted.sum(1) @ scaled**2 - (scaled * (weighted @ scaled)).sum(0))
            gradient += [weighted.sum(), np.vdot(weighted, gaps) / term[MEMORY], *by_length]
        gradient.append(np.diag(slack) @ (self.noise - JITTER))
        return np.array(gradient) - (self.logs - self._prior_means) / self._prior_deviations**2

    def _ascend(self, gradient: np.ndarray) -> None:
        """One step of Rprop: a stride grows while its direction stays, and halves when it turns."""
        growth = np.where(gradient * self.strides > 0, 1.2, 0.5)
        self.strides = np.copysign((growth * np.abs(self.strides)).clip(LEAST_STRIDE, MOST_STRIDE), gradient)
        reach = 5 * self._prior_deviations
        self.logs = (self.logs + self.strides).clip(self._prior_means - reach, self._prior_means + reach)


def _kernel(term: np.ndarray, these: np.ndarray, those: np.ndarray, gaps: np.ndarray) -> np.ndarray:
    these, those = these / term[LENGTHS:], those / term[LENGTHS:]
    exponent = these @ those.T
    exponent -= np.square(these).sum(1)[:, None] / 2
    exponent -= np.square(those).sum(1) / 2
    exponent -= gaps / term[MEMORY]
    np.maximum(exponent, -60, out=exponent)  # denormal numbers would slow all that follows
    return term[VARIANCE] * np.exp(exponent, out=exponent)
