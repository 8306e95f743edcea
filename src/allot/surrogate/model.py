"""A service's reward as a function of its knobs and load, learned step by step at a bounded cost."""

import math
from collections import deque
from dataclasses import asdict
from typing import Any, NamedTuple

import numpy as np

from allot.surrogate.gaussian_process import GaussianProcess, Points
from allot.surrogate.grid import Grid, Positions
from allot.surrogate.lag import LONGEST_LAG, lag_scores, likeliest
from allot.surrogate.rows import MOST_ROWS, Rows
from allot.surrogate.signals import Signals, standardised

ROW_STEPS, CALM_ROW_STEPS = 4, 12  # a row's length after a change, and once the setting has been held that long
RECENT_STEPS = 240  # kept singly, to find the lag
REVIEW_STEPS = 40  # between looks at the lag and at the choice of signals
LAG_MEMORY = 0.9  # the weight that the evidence on the lag keeps, each time the recent steps are all new
NOISE_STEPS = 100  # about how many recent steps make the measure of noise
KNEE = 0.5  # of the usual reward's size; above it, rewards are modelled by their logarithm
LEAST_SPREAD = 3  # noise deviations, by which settings are assumed to differ before any is seen to
REFIT_SHARE = 0.12  # of the rows; after so many new ones, scales and hyperparameters are fitted anew
FEWEST_ROWS = 16  # before anything can surprise it
WILD = 5  # noise deviations, at which a single reward is cut off
SURPRISE = 4.5  # deviations
AGEING = 20_000  # steps by which a surprise ages all that was learned before it


class Step(NamedTuple):
    positions: Positions
    held: int  # steps under this setting, with this one
    signals: np.ndarray  # smoothed, before the step
    jumped: bool  # whether the load had just jumped
    time: float
    reward: float
    is_sound: bool  # an outage shows the lag, but would bend a smooth model out of shape


class RewardModel:
    def __init__(self, grid: Grid, signals: int, settle_steps: int = 0) -> None:
        """The first `settle_steps` after a change are not learned from."""
        self.grid, self._settle_steps = grid, settle_steps
        self.signals, self.rows = Signals.unseen(signals), Rows.empty(len(grid.sizes), signals)
        self.loads: list[int] = []  # the signals that it uses, the most telling first
        self.lag = 0
        self.steps = self.surprises = self.updates = self.noise_steps = 0
        self.noise = 0.0  # the deviation of one step's reward
        self._size = 0.0  # of the rewards that the noise was measured on
        self.unit = 0.0  # of reward: about how much it varies
        self._drift = 0.0  # a running sum of its errors, in deviations
        self._lag_scores = np.zeros(LONGEST_LAG + 1)
        self._process = GaussianProcess(len(grid.sizes), 0)
        self._recent: deque[Step] = deque(maxlen=RECENT_STEPS)
        self.is_fitted = False
        self._added = 0  # rows, since the last whole fit
        self._open: list[Step] = []  # the row under way

    @property
    def time(self) -> float:
        return self.steps + AGEING * self.surprises

    @property
    def settling(self) -> int:
        """The steps after a change that say nothing of the new setting."""
        return max(self.lag, self._settle_steps)

    def observe(
        self, signals: np.ndarray, positions: Positions, reward: float, following: np.ndarray, is_sound: bool = True
    ) -> None:
        """Learn from a step: the signals before it, the setting, the reward and the signals after it."""
        is_sound = is_sound and math.isfinite(reward)
        # Usually these are the signals that followed the last step, which it has already.
        if np.isfinite(signals).all() and not np.array_equal(signals, self.signals.latest):
            self.signals.add(signals, after_change=False)
        jumped = bool(self.signals.jumped[self.loads].any())
        last = self._recent[-1] if self._recent else None
        held = last.held + 1 if last and last.positions == positions else 1
        step = Step(positions, held, self.signals.smoothed, jumped, self.time, reward, is_sound)
        self._recent.append(step)
        self.steps += 1
        rows = len(self.rows)
        self._file(step)
        if is_sound and np.isfinite(following).all():
            self.signals.add(following, after_change=last is not None and held == self.lag + 1)
        if last and last.is_sound and is_sound and held > self.lag + 1 and not jumped:
            self._measure_noise(last.reward, reward)
        must_refit = not self.is_fitted
        for row in range(rows, len(self.rows) if self.is_fitted else 0):
            must_refit |= self._take_in(row)
        if self.steps % (REVIEW_STEPS if self.steps < RECENT_STEPS else 2 * REVIEW_STEPS) == 0:
            must_refit |= self._review()
        if must_refit or self._added > len(self.rows) * REFIT_SHARE:
            self._fit()

    def has_load_jumped(self, signals: np.ndarray) -> bool:
        """In the latest step, or since."""
        return bool(self.loads) and bool((self.signals.jumped | self.signals.seen_with(signals)[1])[self.loads].any())

    def doubt(self) -> None:
        """Let all that it has learned so far count for less."""
        self.surprises += 1

    def compare(self, settings: np.ndarray, signals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and deviation of each setting's gain over the first, near the usual reward."""
        gains, deviations = self._process.compare(self._points(settings, signals, self.time))
        return self.unit * gains, self.unit * deviations

    def predict(self, settings: np.ndarray, signals: np.ndarray) -> np.ndarray:
        """The reward that it expects of each setting."""
        return self._unwarped(self._process.predict(self._points(settings, signals, self.time)))

    def gain(self, setting: Positions, signals: np.ndarray) -> tuple[float, tuple[float, float]]:
        """Over the defaults, with its 95% interval."""
        points = self._points(np.array([setting, self.grid.defaults]), signals, self.time)
        (_, loss), (_, deviation) = self._process.compare(points)
        ours = self._process.predict(points)[0]
        gain, low, high = self._unwarped(ours) - self._unwarped(ours + loss + np.array([0, 1.96, -1.96]) * deviation)
        return float(gain), (float(low), float(high))

    def _file(self, step: Step) -> None:
        """Put a step into a row, once the reward has had time to show its setting."""
        last = self._open[-1].positions if self._open else step.positions
        if step.jumped or (last != step.positions and (self.grid.cells(last) != self.grid.cells(step.positions)).any()):
            self._close_row()
        if step.is_sound and step.held > self.settling:
            self._open.append(step)
        if len(self._open) >= (CALM_ROW_STEPS if step.held > self.settling + 2 * CALM_ROW_STEPS else ROW_STEPS):
            self._close_row()

    def _close_row(self) -> None:
        steps, self._open = self._open, []
        if not steps:
            return
        rewards = np.array([step.reward for step in steps])
        if self.noise:  # one wild reading must not outweigh its row
            middle = np.sort(rewards)[len(rewards) // 2]
            rewards = rewards.clip(middle - WILD * self.noise, middle + WILD * self.noise)
        setting = np.mean([step.positions for step in steps], axis=0)
        self.rows.append(setting, steps[0].signals, steps[-1].time, rewards.mean(), len(steps))

    def _measure_noise(self, before: float, reward: float) -> None:
        """From neighbouring steps under one setting, whose difference no slow change affects."""
        deviation = abs(reward - before) / math.sqrt(2)
        self.noise_steps = min(self.noise_steps + 1, NOISE_STEPS)
        if self.noise_steps > ROW_STEPS and self.noise:
            deviation = min(deviation, WILD * self.noise)
        self.noise = math.sqrt(self.noise**2 + (deviation**2 - self.noise**2) / self.noise_steps)
        self._size += (abs(reward) - self._size) / self.noise_steps

    def _take_in(self, row: int) -> bool:
        """Add a row to the fit, and say whether the latest rewards are so unexpected that the service has changed."""
        rows = self.rows
        point = self._points(rows.settings[row, None], rows.signals[row], rows.times[row])
        error = self._process.add(point, self._warped(rows.rewards[row]), self._relative_noise / rows.counts[row])
        self.updates, self._added = self.updates + 1, self._added + 1
        # The drift's deviation is 1 while all is well, and no single row can push it past the bar.
        self._drift = 0.6 * self._drift + 0.8 * min(max(error, -SURPRISE), SURPRISE)
        if abs(self._drift) < SURPRISE or row < FEWEST_ROWS:
            return False
        self.doubt()
        self._drift = 0.0
        rows.times[row - 1 :] += AGEING
        return True

    def _review(self) -> bool:
        """Choose the signals and the lag afresh, and say whether either has changed."""
        if not self.is_fitted:
            return False
        loads = self.signals.most_telling(self.rows.signals, self.rows.rewards, self.loads)
        lag = self._likeliest_lag()
        is_changed = loads != self.loads or lag != self.lag
        if loads != self.loads:
            self.loads, self._process = loads, GaussianProcess(len(self.grid.sizes), len(loads))
        if lag != self.lag:
            self._refile(lag)
        return is_changed

    def _likeliest_lag(self) -> int:
        steps = self._recent
        if len(steps) < REVIEW_STEPS:
            return self.lag
        cells = self.grid.cells(np.array([step.positions for step in steps]))
        loads = standardised(np.array([step.signals[self.loads] for step in steps]))
        scores = self._lag_scores + lag_scores(cells, np.array([step.reward for step in steps]), loads)
        if self.steps % RECENT_STEPS == 0:  # the next such stretch shares no step with this one
            self._lag_scores = LAG_MEMORY * scores
        return likeliest(scores, self.lag)

    def _refile(self, lag: int) -> None:
        """Recent steps are filed again under the new lag. Older rows go, if it shows them to be badly misfiled."""
        self.rows.keep((self.rows.times < self._recent[0].time) & (lag < self.lag + ROW_STEPS / 2))
        self.lag, self._open = lag, []
        for step in self._recent:
            self._file(step)

    def _fit(self) -> None:
        self.is_fitted, self._added = False, 0
        if len(self.rows):
            self.updates += 1
            self._condition(improvements=2)
        if len(self.rows) > MOST_ROWS:
            self.rows.shrink(self.grid, self._process.kernel, self._process.noise)
            self._condition(improvements=0)

    @property
    def _relative_noise(self) -> float:
        return (self.noise / self.unit) ** 2

    def _condition(self, improvements: int) -> None:
        rows, self.is_fitted = self.rows, True
        self._knee = KNEE * float(np.median(np.abs(rows.rewards))) + self.noise or float(np.ptp(rows.rewards)) or 1.0
        logs, slope = np.arcsinh(rows.rewards / self._knee), math.hypot(self._knee, self._size)
        self._middle = float(logs.mean())
        self._spread = max(math.hypot(logs.std(), LEAST_SPREAD * self.noise / slope), 1e-9)
        self.unit = self._spread * slope
        loads = rows.signals[:, self.loads]
        self._sizes = np.abs(loads).mean(0) + 1e-100
        loads = np.arcsinh(loads / self._sizes)
        self._centres, self._spreads = loads.mean(0), loads.std(0) + 0.05
        noise = self._relative_noise / rows.counts
        points = self._points(rows.settings, rows.signals, rows.times)
        self._process.fit(points, self._warped(rows.rewards), noise, improvements)

    def _points(self, settings: np.ndarray, signals: np.ndarray, times: np.ndarray | float) -> Points:
        loads = (np.arcsinh(signals[..., self.loads] / self._sizes) - self._centres) / self._spreads
        count = len(settings)
        return Points(self.grid.scaled(settings), loads + np.zeros((count, 1)), times + np.zeros(count))

    def _warped(self, rewards: Any) -> Any:
        """Standardised, and drawn in where they are wild, as a latency is in a queue that grows."""
        return (np.arcsinh(rewards / self._knee) - self._middle) / self._spread

    def _unwarped(self, values: np.ndarray) -> np.ndarray:
        return self._knee * np.sinh(self._middle + values * self._spread)

    def state_dict(self) -> dict[str, Any]:
        return {
            "signals": asdict(self.signals),
            "rows": asdict(self.rows),
            "loads": self.loads,
            "counts": (self.lag, self.steps, self.surprises, self.updates, self.noise_steps),
            "noise": (self.noise, self._size),
            "lag_scores": self._lag_scores.copy(),
            "hyperparameters": (self._process.logs, self._process.strides),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.signals, self.rows, self.loads = Signals(**state["signals"]), Rows(**state["rows"]), state["loads"]
        self.lag, self.steps, self.surprises, self.updates, self.noise_steps = state["counts"]
        (self.noise, self._size), self._lag_scores = state["noise"], state["lag_scores"]
        self._process = GaussianProcess(len(self.grid.sizes), len(self.loads))
        self._process.logs, self._process.strides = state["hyperparameters"]
        if len(self.rows):
            self._condition(improvements=0)
