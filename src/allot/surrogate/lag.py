"""How many steps the reward takes to show a change of the knobs."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.linalg import cholesky, solve_triangular
from scipy.ndimage import binary_opening
from scipy.spatial.distance import cdist

LONGEST_LAG = 24
SHORTEST_OUTAGE = 4  # steps; under a lag, an outage lasts as long as the probe that caused it
# The log likelihood by which a lag must beat none at all. A long one costs more time, so it needs more.
BARS = np.concatenate([[0], 4 + np.arange(LONGEST_LAG) / 5])


def lag_scores(cells: np.ndarray, rewards: np.ndarray, loads: np.ndarray) -> np.ndarray:
    """For each lag, the log likelihood gained by letting the settings explain the rewards so many steps later.

    The rows are consecutive steps. One small Gaussian process over settings and time serves all lags.
    """
    count = len(rewards) - LONGEST_LAG
    cells, times = cells[:count], np.arange(count)
    if (cells == cells[0]).all() or np.isnan(rewards).all() or not np.ptp(rewards := _filled(rewards)):
        return np.zeros(LONGEST_LAG + 1)
    known = np.column_stack([np.ones(len(rewards)), loads])
    residuals = rewards - known @ np.linalg.lstsq(known, rewards)[0]
    shifted = sliding_window_view(residuals / np.ptp(rewards), count).T  # [steps, lags]
    shifted = shifted - shifted.mean(0)
    by_time = np.exp(-np.abs(times[:, None] - times) / 100) + np.eye(count)
    by_setting = 2 * np.exp(-cdist(cells, cells, "cityblock") / 4)
    return count / 2 * np.log(_misfit(by_time, shifted) / _misfit(by_time + by_setting, shifted))


def likeliest(scores: np.ndarray, present: int) -> int:
    merits = scores - BARS
    merits[present] += 1  # a near tie must not undo what was learned under it
    return int(merits.argmax())


def _filled(rewards: np.ndarray) -> np.ndarray:
    """A short gap in the rewards counts as usual, and a longer one as an outage."""
    is_known = np.isfinite(rewards)
    is_outage = binary_opening(~is_known, np.ones(SHORTEST_OUTAGE))
    return np.where(is_known, rewards, np.where(is_outage, np.nanmin(rewards), np.nanmedian(rewards)))


def _misfit(kernel: np.ndarray, columns: np.ndarray) -> np.ndarray:
    misfits = np.square(solve_triangular(cholesky(kernel, lower=True), columns, lower=True)).sum(0)
    return misfits + 1e-6
