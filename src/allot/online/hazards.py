"""Settings that have failed, with the signals under which they did."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from allot.surrogate.grid import Positions
from allot.surrogate.model import RewardModel

MOST_HAZARDS = 128
FIRST_BAN, BAN_GROWTH, LONGEST_BAN = 500, 8, 250_000  # steps; a setting may be mended, or have been blamed by chance
NEAR = 0.2  # the share of a signal's value by which a ban reaches beyond those seen; twice that after a second failure


@dataclass
class Hazard:
    """A failed setting, and all that go at least as far on each knob that was turned to reach it."""

    positions: Positions
    directions: Positions  # -1, 0 or 1
    reason: str
    least: np.ndarray  # of each signal, over the failures
    most: np.ndarray
    failures: int = 0
    banned_until: int = 0

    def covers(self, settings: np.ndarray | Positions) -> Any:
        return ((np.asarray(settings) - self.positions) * self.directions >= 0).all(-1)


class Hazards:
    """Only signals that the knobs do not move tell when a hazard applies. The others looked well before it struck."""

    def __init__(self, model: RewardModel) -> None:
        self._model = model
        self._all: list[Hazard] = []

    def add(self, failed: Positions, sound: Positions, reason: str) -> None:
        directions, signals = tuple(np.sign(np.subtract(failed, sound)).tolist()), self._model.signals.smoothed
        same = (known for known in self._all if known.directions == directions and known.covers(failed))
        hazard = next(same, None) or Hazard(failed, directions, reason, signals, signals)
        hazard.least, hazard.most = np.minimum(hazard.least, signals), np.maximum(hazard.most, signals)
        hazard.banned_until = self._model.steps + min(FIRST_BAN * BAN_GROWTH**hazard.failures, LONGEST_BAN)
        hazard.failures, hazard.reason = hazard.failures + 1, reason
        self._all = [*(known for known in self._all if known is not hazard), hazard][-MOST_HAZARDS:]

    def pardon(self, sound: Positions) -> None:
        """Forget the failures that a long sound run, under the same signals, has shown to be over."""
        loads, signals = self._model.loads, self._model.signals.smoothed
        self._all = [
            hazard
            for hazard in self._all
            if not (hazard.covers(sound) and _within(signals[loads], hazard.least[loads], hazard.most[loads]))
        ]

    def in_force(self) -> list[Hazard]:
        return [hazard for hazard in self._all if hazard.banned_until > self._model.steps]

    def range_of(self, hazard: Hazard) -> tuple[np.ndarray, np.ndarray]:
        """Of the signals that the model uses, within which the hazard applies."""
        loads = self._model.loads
        least, most, noise = hazard.least[loads], hazard.most[loads], self._model.signals.movement[0, loads]
        margin = NEAR * min(hazard.failures, 2) * np.maximum(np.abs(least), np.abs(most)) + 2 * noise
        return least - margin, most + margin

    def allows(self, settings: np.ndarray, signals: np.ndarray) -> np.ndarray:
        allowed, loads = np.ones(len(settings), np.bool_), self._model.loads
        for hazard in self.in_force():
            if _within(signals[loads], *self.range_of(hazard)):
                allowed &= ~hazard.covers(settings)
        return allowed

    def state_dict(self) -> list[dict[str, Any]]:
        return list(map(asdict, self._all))

    def load_state_dict(self, state: list[dict[str, Any]]) -> None:
        self._all = [Hazard(**hazard) for hazard in state]


def _within(values: np.ndarray, least: np.ndarray, most: np.ndarray) -> bool:
    return bool(((least <= values) & (values <= most)).all())
