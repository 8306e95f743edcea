"""The settings that knobs allow, and the ways between them."""

from collections.abc import Sequence

import numpy as np

Positions = tuple[int, ...]  # for each knob, the index of its value
REACH = 0.23  # of a knob's range; the effect of a shorter move would be lost in the noise
MOST_STOPS = 16  # a finer knob is searched in strides, since neighbouring values would differ too little to measure


class Grid:
    def __init__(self, sizes: Sequence[int] | np.ndarray, defaults: Positions) -> None:
        self.sizes, self.defaults = np.array(sizes), defaults
        self._strides = -(-self.sizes // MOST_STOPS)
        reach = np.maximum((self.sizes - 1) / self._strides * REACH, 1).astype(int)  # in strides
        moves = np.vstack([np.diag(count * self._strides)[reach >= count] for count in range(1, reach.max() + 1)])
        self._moves = np.vstack([-moves, moves])

    def neighbours(self, positions: Positions) -> np.ndarray:
        """[N, knobs]: the settings that differ on one knob, by a small part of its range."""
        settings = (positions + self._moves).clip(0, self.sizes - 1)
        return settings[(settings != positions).any(1)]

    def cells(self, settings: np.ndarray | Positions) -> np.ndarray:
        """Settings less than half a stride from the same stop count as one."""
        return np.rint((np.asarray(settings) - self.defaults) / self._strides)

    def scaled(self, settings: np.ndarray) -> np.ndarray:
        return settings / (self.sizes - 1)


def steps_towards(goal: Positions, positions: Positions) -> list[Positions]:
    """The settings that are one value of one knob nearer to the goal."""
    return [
        (*positions[:knob], here + (1 if there > here else -1), *positions[knob + 1 :])
        for knob, (here, there) in enumerate(zip(positions, goal, strict=True))
        if here != there
    ]
