"""The user's limits on signals, and a model of how near each setting comes to them."""

import math
from typing import Any

import numpy as np

from allot.online.declarations import Panel, TunerSettings
from allot.surrogate.climber import Climber
from allot.surrogate.grid import Positions
from allot.surrogate.model import RewardModel

SAFE_DEVIATIONS = 2.5  # of a step's noise, by which a setting must be expected to stay inside the limits


class Limits:
    def __init__(self, panel: Panel, settings: TunerSettings) -> None:
        self._defaults, self._signals = panel.defaults, panel.signals
        # For each bound: the signal's index, the bound, and the side of it on which the signal must stay.
        self._bounds = [
            (panel.signals.index(name), bound, side)
            for name, limit in settings.limits.items()
            for bound, side in zip(limit if isinstance(limit, tuple) else (None, limit), (1, -1), strict=True)
            if bound is not None
        ]
        self.seeker = Climber(RewardModel(panel.grid, len(panel.signals), settings.settle_steps or 0))
        self.breached: str | None = None

    def check(self, signals: np.ndarray) -> None:
        """A breach lasts until its signal is known to be back."""
        past = [
            self._signals[index]
            for index, bound, side in self._bounds
            if side * (signals[index] - bound) < 0
            or (self._signals[index] == self.breached and np.isnan(signals[index]))
        ]
        self.breached = past[0] if past else None

    def margin(self, signals: np.ndarray) -> float:
        """The room to the nearest limit, as a share of that limit. It is negative in a breach."""
        margins = [side * (signals[index] - bound) / (abs(bound) or 1) for index, bound, side in self._bounds]
        return float(np.min(margins)) if margins else math.inf

    def observe(self, signals: np.ndarray, positions: Positions, margin: float, following: np.ndarray) -> None:
        if self._bounds:
            self.seeker.model.observe(signals, positions, margin, following)

    def are_safe(self, settings: np.ndarray, signals: np.ndarray) -> np.ndarray:
        model = self.seeker.model
        if not model.is_fitted:
            return np.ones(len(settings), np.bool_)
        return self.is_room(model.predict(settings, signals))

    def is_room(self, margin: Any) -> Any:
        """Whether noise alone is unlikely to use up this margin."""
        return margin > SAFE_DEVIATIONS * self.seeker.model.noise

    def refuge(self, signals: np.ndarray) -> Positions:
        """The defaults, unless they are unsafe under these signals and a search has found a setting that is safer."""
        if self.seeker.best == self._defaults or self.are_safe(np.array([self._defaults]), signals)[0]:
            return self._defaults
        return self.seeker.best

    def allows(self, settings: np.ndarray, signals: np.ndarray) -> np.ndarray:
        """Those that are expected to be safe, or may well be as safe as the refuge."""
        allowed, model = self.are_safe(settings, signals), self.seeker.model
        if allowed.all():
            return allowed
        gains, deviations = model.compare(np.vstack([self.refuge(signals), settings]), signals)
        return allowed | (gains + deviations >= -model.noise / 2)[1:]

    def state_dict(self) -> dict[str, Any]:
        return {"bounds": self._bounds, "seeker": self.seeker.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """What was learned of other limits does not hold for these."""
        if state["bounds"] == self._bounds:
            self.seeker.load_state_dict(state["seeker"])
