"""What the model remembers: runs of steps under one setting, merged so that their number stays bounded."""

from dataclasses import dataclass, fields

import numpy as np

from allot.surrogate.grid import Grid

MOST_ROWS = 160
KEPT_OF_DEFAULTS = 8  # rows; gains are stated against the defaults, however long ago they were left
MOST_LOSS = 2.0  # in noise variances: a merger that blurs more is worse than forgetting the oldest row


@dataclass
class Rows:
    """Means over each row's steps, oldest first."""

    settings: np.ndarray  # [N, knobs]
    signals: np.ndarray  # [N, signals], as they stood before the steps, which cannot have caused them
    times: np.ndarray
    rewards: np.ndarray
    counts: np.ndarray  # of steps

    @classmethod
    def empty(cls, knobs: int, signals: int) -> Rows:
        return cls(np.zeros((0, knobs)), np.zeros((0, signals)), np.zeros(0), np.zeros(0), np.zeros(0))

    def __len__(self) -> int:
        return len(self.times)

    def append(self, *row: np.ndarray | float) -> None:
        for column, value in zip(fields(self), row, strict=True):
            setattr(self, column.name, np.concatenate([getattr(self, column.name), [value]]))

    def keep(self, which: np.ndarray) -> None:
        for column in fields(self):
            setattr(self, column.name, getattr(self, column.name)[which])

    def shrink(self, grid: Grid, kernel: np.ndarray, noise: np.ndarray) -> None:
        """Make room, by merging the rows of one setting that the model can least tell apart (Ward's criterion)."""
        count, cells = len(kernel), grid.cells(self.settings)
        labels = np.unique(cells[:count], axis=0, return_inverse=True)[1]
        loss = 2 * (kernel[0, 0] - kernel) / (noise[:, None] + noise)
        loss[(labels[:, None] != labels) | np.tri(count, dtype=np.bool_)] = np.inf
        loss *= np.linspace(1, 4, count)  # recent rows keep their detail longest
        kept, is_default = np.ones(len(self), np.bool_), ~cells.any(1)
        while kept.sum() > 0.9 * MOST_ROWS:
            gone, into = np.unravel_index(loss.argmin(), loss.shape)
            if loss[gone, into] < MOST_LOSS:
                self._merge(int(gone), int(into))
                loss[into] = loss[:, into] = np.inf
            else:
                is_spared = is_default & ((is_default & kept).sum() <= KEPT_OF_DEFAULTS)
                gone = (kept & ~is_spared).argmax()
            kept[gone] = False
            loss[gone] = loss[:, gone] = np.inf
        self.keep(kept)

    def _merge(self, gone: int, into: int) -> None:
        self.counts[into] += self.counts[gone]
        for means in (self.settings, self.signals, self.times, self.rewards):
            means[into] += (means[gone] - means[into]) * self.counts[gone] / self.counts[into]
