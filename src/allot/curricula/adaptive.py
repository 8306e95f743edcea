"""Mix all levels, with more of those that go badly."""

from itertools import pairwise
from typing import Any, Self

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, model_validator

from allot.curricula.curriculum import Curriculum, Levels
from allot.envs.interface import Mix
from allot.errors import UserError
from allot.settings import Settings, Share


class Stage(Settings):
    until: Share
    weights: list[NonNegativeFloat]


class AdaptiveSettings(Settings):
    stages: dict[str, Stage] = Field(min_length=1)
    boost: list[PositiveFloat] | None
    gain: NonNegativeFloat
    target_score: Share
    start_score: Share
    rate: float = Field(gt=0, le=1)
    randomised: Share

    @model_validator(mode="after")
    def _stages_cover_training(self) -> Self:
        ends = [stage.until for stage in self.stages.values()]
        if ends[-1] != 1 or any(earlier >= later for earlier, later in pairwise(ends)):
            raise ValueError(f"the stages' `until` must rise and end at 1, not {ends}")
        if not all(any(stage.weights) for stage in self.stages.values()):
            raise ValueError("every stage needs a weight above 0")
        return self


class Adaptive(Curriculum):
    """A level's weight is its stage's base weight × (1 + gain × max(0, target − running score)) × its boost."""

    Settings = AdaptiveSettings

    def __init__(self, settings: AdaptiveSettings, levels: Levels, schedule_steps: int) -> None:
        self.settings, self.levels, self.schedule_steps = settings, levels.names, schedule_steps
        if len(self.levels) < 2:
            raise UserError("curriculum=adaptive needs a problem with several levels. Use curriculum=fixed.")
        self._boost = settings.boost or [1.0] * len(self.levels)
        lists = {f"stages.{name}.weights": stage.weights for name, stage in settings.stages.items()}
        for key, values in (lists | {"boost": self._boost}).items():
            if len(values) != len(self.levels):
                raise UserError(f"curriculum.{key} needs one number for each level: {', '.join(self.levels)}.")
        levels.only(None, settings.randomised, "curriculum")
        self._stages = list(settings.stages.items())
        self.index, self.scores = 0, [settings.start_score] * len(self.levels)

    @property
    def mix(self) -> Mix:
        shortfall = (self.settings.target_score - np.array(self.scores)).clip(min=0)
        weights = self._stages[self.index][1].weights * (1 + self.settings.gain * shortfall) * self._boost
        return Mix(tuple((weights / weights.sum()).tolist()), self.settings.randomised, self.index)

    @property
    def phase(self) -> str:
        return self._stages[self.index][0]

    def report(self, episodes: np.ndarray, step: int) -> None:
        keep = 1 - self.settings.rate
        for level, running in enumerate(self.scores):
            latest_first = episodes["score"][episodes["level"] == level][::-1]
            ages = np.arange(len(latest_first))  # the same as moving towards each episode's score in turn
            self.scores[level] = float(running * keep ** len(ages) + (1 - keep) * (keep**ages * latest_first).sum())
        while self.index + 1 < len(self._stages) and step >= self._stages[self.index][1].until * self.schedule_steps:
            self.index += 1

    def metrics(self) -> dict[str, float]:
        figures = {"weight": self.mix.level_weights, "score": self.scores}
        return {
            f"{kind}/{level}": value
            for kind in figures
            for level, value in zip(self.levels, figures[kind], strict=True)
        }

    def state_dict(self) -> dict[str, Any]:
        return {"index": self.index, "scores": self.scores}
