"""What `env=scheduling` accepts. The defaults are in `conf/env/scheduling.yaml`."""

from typing import Self

from pydantic import Field, model_validator

from allot.problems.problem import ProblemSettings
from allot.problems.scheduling.log_settings import MAX_GPUS, LogSettings
from allot.settings import Settings


class Level(Settings):
    gpus: int = Field(ge=1, le=MAX_GPUS)
    jobs: int = Field(ge=1, le=10_000)
    arrival_spread: float = Field(ge=0, le=1000)


class Bonus(Settings):
    low: float
    medium: float
    high: float


class RewardSettings(Settings):
    completed: float
    bonus: Bonus
    missed: float
    idle: float | None
    invalid: float


class SchedulingSettings(ProblemSettings, LogSettings):
    data: str | None
    level: str | None
    levels: dict[str, Level]
    rewards: RewardSettings
    slots: int = Field(ge=2, le=4096)
    every_tick: bool

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.level is not None and self.data is not None:
            raise ValueError("env.level chooses generated instances and env.data a file; give only one")
        if self.level is not None and self.level not in self.levels:
            raise ValueError(f"level={self.level} is not one of {', '.join(self.levels)}")
        return self
