"""What `env=autotune` accepts. The defaults are in `conf/env/autotune.yaml`."""

from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, model_validator

from allot.data.settings import Spelling
from allot.problems.settings import ProblemSettings
from allot.settings import ColumnName, Settings

Count = Annotated[int, Field(ge=1, le=1024)]


class Knobs(Settings):
    batch: list[Count] = Field(min_length=2, max_length=64)
    wait: list[NonNegativeFloat] = Field(min_length=2, max_length=64)
    workers: list[Count] = Field(min_length=2, max_length=64)


class Start(Settings):
    batch: Count
    wait: NonNegativeFloat
    workers: Count


class ArrivalColumns(Settings):
    time: ColumnName
    time_of_day: ColumnName = None
    size: ColumnName
    count: ColumnName = None


class AutotuneSettings(ProblemSettings, Spelling):
    data: str | None
    level: Literal["steady", "daily", "bursty"] | None
    rate: PositiveFloat
    step_seconds: PositiveFloat | None  # a problem's own settings have both; see lengths.py
    episode_steps: int | None = Field(ge=1, le=100_000)
    target_seconds: PositiveFloat
    timeout_seconds: PositiveFloat
    batch_seconds: NonNegativeFloat
    item_seconds: PositiveFloat
    start_seconds: NonNegativeFloat
    worker_cost: NonNegativeFloat
    knobs: Knobs
    start: Start
    load: PositiveFloat
    spread_seconds: NonNegativeFloat
    columns: ArrivalColumns
    period_seconds: PositiveFloat | None = None
    count_kind: Literal["per_period", "per_second", "per_minute", "per_hour", "running_total"] | None = None

    for_one_file = ("period_seconds", "count_kind")
    rules_depend_on = ("knobs",)

    @model_validator(mode="after")
    def _knobs_fit(self) -> Self:
        for name, values in self.knobs:
            if values != sorted(set(values)):
                raise ValueError(f"knobs.{name} must rise")
            if getattr(self.start, name) not in values:
                raise ValueError(f"start.{name} must be one of knobs.{name}={values}")
        return self
