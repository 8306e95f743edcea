"""The signals as a decision sees them, and which of them describe the load."""

from dataclasses import dataclass

import numpy as np

SMOOTHING = 0.3  # the weight of the latest step
JUMP = 5  # times a signal's usual movement in a step; such a change is followed at once
MEMORY = 2000  # steps
FEWEST_CHANGES = 6  # of the knobs, before any signal is trusted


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

    def stirring(self) -> np.ndarray:
        """By what share each signal moves more after a change than after a hold. Near 0, the knobs do not affect it."""
        if self.steps[1] < FEWEST_CHANGES:
            return np.full(len(self.latest), np.inf)
        after_hold, after_change = self.movement
        return (after_change / (after_hold + 1e-100) - 1).clip(0)
