"""How training went: its curves, its phases, and the policy that it ended with."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from pydantic import BaseModel

from allot.runs.files import check_format
from allot.runs.journal import read_events
from allot.runs.names import HISTORY, JOURNAL

FORMAT_VERSION = 1
BEST_RULE = "validation/best_rule"
Status = Literal["RUNNING", "FINISHED", "KILLED", "FAILED"]  # MLflow's words; a run killed outright stays RUNNING


class Curve(NamedTuple):
    steps: np.ndarray
    values: np.ndarray


class Phase(NamedTuple):
    name: str
    start: int
    end: int


class History(BaseModel):
    format_version: int = FORMAT_VERSION
    status: Status = "RUNNING"
    metric: str | None = None  # what validation measured
    policy_step: int | None = None  # of the weights that were chosen
    phase_starts: dict[str, int] = {}
    series: dict[str, dict[int, float]] = {}  # each figure's values, by step

    @classmethod
    def read(cls, run: Path | None) -> History:
        """A run of format 1 kept all this in its journal. With neither file, the history is empty."""
        if run is None:
            return cls()
        with suppress(OSError, ValueError):
            history = cls.model_validate(json.loads((run / HISTORY).read_bytes()))
            check_format(run / HISTORY, history.format_version, FORMAT_VERSION)
            return history
        return _from_journal(run) if (run / JOURNAL).is_file() else cls()

    def as_json(self) -> bytes:
        return json.dumps(self.model_dump()).encode()

    def add(self, values: Mapping[str, float], step: int) -> None:
        for name, value in values.items():
            self.series.setdefault(name, {})[step] = float(value)

    def rewound_to(self, step: int) -> History:
        """For a run that goes on from a checkpoint. What came after that will be played again."""
        series = {name: {at: y for at, y in points.items() if at <= step} for name, points in self.series.items()}
        starts = {name: at for name, at in self.phase_starts.items() if at <= step}
        return History(metric=self.metric, phase_starts=starts, series=series)

    def curve(self, name: str) -> Curve:
        points = np.array(sorted(self.series.get(name, {}).items()), float).reshape(-1, 2)
        return Curve(*points.T)

    @property
    def validation(self) -> Curve:
        return self.curve(f"validation/{self.metric}")

    @property
    def last_step(self) -> int:
        return max((step for points in self.series.values() for step in points), default=0)

    @property
    def phases(self) -> list[Phase]:
        ends = [*self.phase_starts.values(), self.last_step][1:]
        return [Phase(name, start, end) for (name, start), end in zip(self.phase_starts.items(), ends, strict=True)]

    def seconds_at(self, steps: np.ndarray) -> np.ndarray:
        """Seconds of training. They come from logged speeds, not from the clock, so a wait for a resume adds none."""
        logged, speeds = self.curve("speed/steps_per_second")
        if not len(logged):  # stopped by max_seconds before its first log
            return steps / max(self.last_step, 1) * self.curve("speed/training_seconds").values.sum()
        seconds = (np.diff(logged, prepend=0) / speeds).cumsum()
        return np.interp(steps, [0, *logged], [0, *seconds]) + (steps - logged[-1]).clip(0) / speeds[-1]


def _from_journal(run: Path) -> History:
    history = History()
    for event in read_events(run)[0]:
        history.status = event.get("status", "RUNNING")
        history.add(values := event.get("metrics", {}), event.get("step", 0))
        if BEST_RULE in values and len(values) > 1:
            history.metric = next(iter(values)).removeprefix("validation/")
        for tag, value in event.get("tags", {}).items():
            if value.isdecimal() and (phase := re.fullmatch(r"phase\.(.+)\.start_step", tag, re.DOTALL)):
                history.phase_starts[phase[1]] = int(value)
            elif value.isdecimal() and tag == "policy_step":
                history.policy_step = int(value)
    return history
