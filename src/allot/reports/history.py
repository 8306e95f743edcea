"""How a run went, read back from its journal."""

import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from allot.errors import UserError
from allot.tracking.journal import JOURNAL, read_events

BEST_RULE = "validation/best_rule"


class Curve(NamedTuple):
    steps: np.ndarray
    values: np.ndarray


class Phase(NamedTuple):
    name: str
    start: int
    end: int


@dataclass(frozen=True)
class History:
    series: dict[str, dict[int, float]]  # each metric's values, by step
    tags: dict[str, str]
    metric: str | None  # what validation measured; None before the first validation
    status: str | None  # None while the run goes on, and after it was killed outright

    @classmethod
    def read(cls, run: Path | None) -> "History":
        """Without a journal, the history is empty."""
        series: dict[str, dict[int, float]] = defaultdict(dict)
        tags: dict[str, str] = {}
        metric = status = None
        try:
            for event in read_events(run)[0] if run is not None and (run / JOURNAL).exists() else ():
                values, status = event.get("metrics", {}), event.get("status")
                tags |= event.get("tags", {})
                for name, value in values.items():
                    series[name][event["step"]] = value
                if BEST_RULE in values:
                    metric = next(iter(values)).removeprefix("validation/")
        except (OSError, ValueError, AttributeError, KeyError):
            raise UserError(f"The {JOURNAL} of {run} is damaged. Move it away to go on without its curves.") from None
        return cls(dict(series), tags, metric, status)

    def curve(self, name: str) -> Curve:
        points = np.array(sorted(self.series.get(name, {}).items()), float).reshape(-1, 2)
        return Curve(*points.T)

    @property
    def validation(self) -> Curve:
        return self.curve(f"validation/{self.metric}")

    @property
    def last_step(self) -> int:
        return max((max(points) for points in self.series.values()), default=0)

    @property
    def phases(self) -> list[Phase]:
        starts = filter(None, (re.fullmatch(r"phase\.(.+)\.start_step", tag, re.DOTALL) for tag in self.tags))
        return [
            Phase(tag[1], int(self.tags[tag[0]]), int(self.tags.get(f"phase.{tag[1]}.end_step", self.last_step)))
            for tag in starts
        ]

    def seconds_at(self, steps: np.ndarray) -> np.ndarray:
        """Seconds of training. They come from logged speeds, not from the clock, so a wait for a resume adds none."""
        logged, speeds = self.curve("speed/steps_per_second")
        if not len(logged):  # stopped by max_seconds before its first log
            return steps / max(self.last_step, 1) * self.curve("speed/training_seconds").values.sum()
        seconds = (np.diff(logged, prepend=0) / speeds).cumsum()
        return np.interp(steps, [0, *logged], [0, *seconds]) + (steps - logged[-1]).clip(0) / speeds[-1]
