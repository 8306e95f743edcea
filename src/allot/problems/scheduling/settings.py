"""What `env=scheduling` accepts. The defaults are in `conf/env/scheduling.yaml`."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from allot.data.settings import JobColumns, JobLogSettings
from allot.problems.settings import LevelledSettings
from allot.settings import ColumnName, Settings

MAX_GPUS = 10_000


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, int | float | str) else value


PerKind = BeforeValidator(_as_list)


class SchedulingColumns(JobColumns):
    deadline: ColumnName
    gpus: ColumnName
    vram: ColumnName
    priority: ColumnName


class GpuPool(Settings):
    """Each field has one value for each kind of GPU, or a single one that holds for all kinds."""

    count: Annotated[list[PositiveInt], Field(min_length=1), PerKind]
    vram_capacity: Annotated[list[PositiveFloat], PerKind]
    speed_multiplier: Annotated[list[PositiveFloat], PerKind]
    cost_per_step: Annotated[list[NonNegativeFloat], PerKind]

    @model_validator(mode="after")
    def _one_value_a_kind(self) -> Self:
        for name in ("vram_capacity", "speed_multiplier", "cost_per_step"):
            if len(getattr(self, name)) not in (1, len(self.count)):
                raise ValueError(f"{name} needs one value, or one for each entry of count={self.count}")
        if sum(self.count) > MAX_GPUS:
            raise ValueError(f"count is limited to {MAX_GPUS:,} GPUs")
        return self


class WorkloadSettings(JobLogSettings):
    """How the jobs of a log become episodes."""

    columns: SchedulingColumns
    gpus: GpuPool
    tick_seconds: PositiveFloat
    episode_jobs: PositiveInt
    deadline_kind: Literal["auto", "absolute", "relative"]
    deadline_factor: Annotated[float, Field(ge=1)]
    max_run_hours: PositiveFloat | None
    priorities: dict[str, Literal["low", "medium", "high"]] | None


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


class SchedulingSettings(LevelledSettings, WorkloadSettings):
    levels: dict[str, Level]
    rewards: RewardSettings
    slots: int = Field(ge=2, le=4096)
    every_tick: bool

    searchable = ("slots",)
