"""What `env=cluster` accepts. The defaults are in `conf/env/cluster.yaml`."""

import math
from typing import Any, Literal

from pydantic import Field, PositiveFloat, PositiveInt, field_validator

from allot.data.settings import JobColumns, JobLogSettings
from allot.problems.settings import LevelledSettings
from allot.settings import ColumnName


class ClusterColumns(JobColumns):
    size: ColumnName
    time_limit: ColumnName


class ClusterSettings(LevelledSettings, JobLogSettings):
    levels: dict[str, PositiveFloat]
    capacity: PositiveInt | None
    objective: Literal["bounded_slowdown", "mean_wait"]
    backfill: bool
    max_wait: PositiveFloat | None
    episode_jobs: int = Field(ge=2, le=100_000)
    test_jobs: PositiveInt | None
    unit: Literal["auto", "gpus", "processors"]
    columns: ClusterColumns

    rules_depend_on = ("objective",)
    for_one_file = ("test_jobs",)
    file_figures = ("capacity",)

    @field_validator("max_wait", mode="before")
    @classmethod
    def _in_seconds(cls, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        from allot.data.durations import duration_seconds  # it imports pandas

        if math.isnan(seconds := duration_seconds(value)):
            raise ValueError("give seconds, or a duration such as 12h or 1-00:00:00")
        return seconds
