"""The signals as a decision sees them, and which of them describe the load."""

from dataclasses import dataclass

import numpy as np

SMOOTHING = 0.3  # the weight of the latest step
JUMP = 5  # times a signal's usual movement in a step; such a change is followed at once
MEMORY = 2000  # steps
FEWEST_CHANGES = 6  # of the knobs, before any signal is trusted
MOST_LOADS = 3  # signals that the model uses
MOST_STIRRING = 0.6  # a signal that changes stir more than this is an effect of the knobs, and no load
NEAR_COPY = 0.9  # a correlation
LOYALTY = 0.15  # to the signals in use, so that a near tie does not undo what was fitted


@dataclass
class Signals:
    """A queue or a latency follows the knobs. A model that knew it would credit it with what the knobs did."""

    latest: np.ndarray
    smoothed: np.ndarray
    jumped: np.ndarray  # in the latest step
    movement: np.ndarray  # [2, signals]: the mean absolute change in a step, after a hold and after a change
    steps: np.ndarray  # [2]: how many there were of each

    @classmethod
    def unseen(cls, count: int) -> Signals:
        return cls(np.zeros(count), np.zeros(count), np.zeros(count, np.bool_), np.zeros((2, count)), np.zeros(2))

    def add(self, values: np.ndarray, after_change: bool) -> None:
        """Take the values that followed a step."""
        self.smoothed, self.jumped = self.seen_with(values)
        kind = int(after_change)
        if self.steps.any():
            self.movement[kind] += (np.abs(values - self.latest) - self.movement[kind]) / min(
                self.steps[kind] + 1, MEMORY
            )
        self.steps[kind] += 1
        self.latest = values

    def seen_with(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The smoothed signals if these values came next, and which of them would have jumped."""
        change = values - self.smoothed
        jumped = np.abs(change) > JUMP * self.movement[0]
        return np.where(jumped, values, self.smoothed + SMOOTHING * change), jumped

    def most_telling(self, values: np.ndarray, rewards: np.ndarray, present: list[int]) -> list[int]:
        """Of the signals that the knobs do not move, those whose past values go best with the rewards."""
        stirring = self._stirring()
        candidates = np.flatnonzero((stirring < MOST_STIRRING) & (np.ptp(values, axis=0) > 0))
        values = standardised(values[:, candidates])
        merits = np.abs(standardised(rewards) @ values) / len(values) - stirring[candidates]
        for favoured in (present, present[:1]):
            merits += LOYALTY * np.isin(candidates, favoured)
        chosen: list[int] = []
        while len(chosen) < MOST_LOADS and np.isfinite(merits).any():
            best = merits.argmax()
            chosen.append(int(candidates[best]))
            merits[np.abs(values[:, best] @ values) / len(values) > NEAR_COPY] = -np.inf
        return chosen[:1] + sorted(chosen[1:])

    def _stirring(self) -> np.ndarray:
        """By what share each signal moves more after a change than after a hold. Near 0, the knobs do not affect it."""
        if self.steps[1] < FEWEST_CHANGES:
            return np.full(len(self.latest), np.inf)
        after_hold, after_change = self.movement
        return (after_change / (after_hold + 1e-100) - 1).clip(0)


def standardised(values: np.ndarray) -> np.ndarray:
    return (values - values.mean(0)) / (values.std(0) + 1e-100)
