"""What `env=scheduling` accepts. The defaults are in `conf/env/scheduling.yaml`."""

from pydantic import Field

from allot.problems.scheduling.log_settings import MAX_GPUS, LogSettings
from allot.problems.settings import LevelledSettings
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


class SchedulingSettings(LevelledSettings, LogSettings):
    levels: dict[str, Level]
    rewards: RewardSettings
    slots: int = Field(ge=2, le=4096)
    every_tick: bool

    searchable = ("slots",)
