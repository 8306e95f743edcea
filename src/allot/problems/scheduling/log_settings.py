"""How a job log becomes scheduling episodes. The defaults are in `conf/env/scheduling.yaml`."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from allot.settings import ColumnName, Settings

MAX_GPUS = 10_000


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, int | float | str) else value


PerKind = BeforeValidator(_as_list)


class LogColumns(Settings):
    job_id: ColumnName
    arrival: ColumnName
    runtime: ColumnName
    start: ColumnName
    end: ColumnName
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


class LogSettings(Settings):
    columns: LogColumns
    gpus: GpuPool
    tick_seconds: PositiveFloat
    episode_jobs: PositiveInt
    time_unit: Literal["milliseconds", "seconds", "minutes", "hours", "days"]
    deadline_kind: Literal["auto", "absolute", "relative"]
    deadline_factor: Annotated[float, Field(ge=1)]
    max_run_hours: PositiveFloat | None
    priorities: dict[str, Literal["low", "medium", "high"]] | None
    day_first: bool | None
    decimal_comma: bool | None
