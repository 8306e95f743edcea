"""Named phases, one after another."""

from typing import Any, Self

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from allot.curricula.curriculum import Curriculum, Levels
from allot.envs.interface import Mix
from allot.settings import Settings, Share


class Phase(Settings):
    level: str | None = None
    randomised: Share = 0.0
    steps: PositiveFloat | None = None  # its longest length: a count or, below 1, a share of training
    gate: Share | None = None  # the mean score that ends it


class PhasesSettings(Settings):
    phases: dict[str, Phase] = Field(default_factory=dict)
    gate_episodes: PositiveInt

    @model_validator(mode="after")
    def _only_the_last_is_endless(self) -> Self:
        for index, (name, phase) in enumerate(self.phases.items(), 1):
            endless = phase.steps is None and phase.gate is None
            if endless and index < len(self.phases):
                raise ValueError(f"phases.{name} needs steps or a gate, or the phases after it never start")
            if not endless and index == len(self.phases):
                raise ValueError(f"phases.{name} is the last and runs to the end, so it takes no steps or gate")
        return self


class Phases(Curriculum):
    """A phase ends after its steps, or once its last `gate_episodes` episodes reach its gate, whichever is first."""

    Settings = PhasesSettings

    def __init__(self, settings: PhasesSettings, levels: Levels, schedule_steps: int) -> None:
        self.settings, self.schedule_steps = settings, schedule_steps
        self._phases = list(settings.phases.items()) or [("main", Phase())]  # a problem need not bring any
        self._mixes = [
            levels.only(phase.level, phase.randomised, f"curriculum.phases.{name}", index)
            for index, (name, phase) in enumerate(self._phases)
        ]
        self.index = self.started = 0
        self.scores: list[float] = []

    @property
    def mix(self) -> Mix:
        return self._mixes[self.index]

    @property
    def phase(self) -> str:
        return self._phases[self.index][0]

    def report(self, episodes: np.ndarray, step: int) -> None:
        _, phase = self._phases[self.index]
        window, over = self.settings.gate_episodes, False
        if phase.gate is not None:
            self.scores = (self.scores + episodes["score"][episodes["phase"] == self.index].tolist())[-window:]
            over = len(self.scores) == window and sum(self.scores) >= phase.gate * window
        if phase.steps is not None:
            over |= step - self.started >= phase.steps * (self.schedule_steps if phase.steps < 1 else 1)
        if over:
            self.index, self.started, self.scores = self.index + 1, step, []

    def state_dict(self) -> dict[str, Any]:
        return {"index": self.index, "started": self.started, "scores": self.scores}
