"""What `env=cluster` accepts. The defaults are in `conf/env/cluster.yaml`."""

import math
from typing import Any, Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, field_validator, model_validator

from allot.data.settings import JobColumns, JobLogSettings
from allot.problems.cluster.instances import MOST_PARTITIONS
from allot.problems.cluster.slurm_conf import SlurmPriority, read_slurm_conf
from allot.problems.settings import LevelledSettings
from allot.settings import ColumnName, Settings


class ClusterColumns(JobColumns):
    size: ColumnName
    time_limit: ColumnName


class Guide(Settings):
    """The fitted formula that a policy was trained beside, and the wait from which its jobs counted as overdue."""

    hours: PositiveFloat
    wide_factor: float = Field(ge=0)
    width_weight: float
    share_weight: float
    due_hours: PositiveFloat


class ClusterSettings(LevelledSettings, JobLogSettings):
    levels: dict[str, PositiveFloat]
    capacity: PositiveInt | dict[str, PositiveInt] | None
    objective: Literal["bounded_slowdown", "mean_wait"]
    backfill: bool
    reservations: int = Field(ge=1, le=1_000)
    slurm_conf: SlurmPriority | None
    guided: bool
    guide: Guide | None
    max_wait: PositiveFloat | None
    episode_jobs: int = Field(ge=2, le=100_000)
    test_jobs: PositiveInt | None
    test_share: float | None = Field(gt=0, lt=1)
    unit: Literal["auto", "gpus", "processors"]
    columns: ClusterColumns

    rules_depend_on = ("objective",)
    for_one_file = ("test_jobs",)
    file_figures = ("capacity",)
    before_added = {"guided": False, "test_share": None}  # noqa: RUF012

    @field_validator("capacity", mode="wrap")
    @classmethod
    def _whole_units(cls, value: Any, check: Any) -> Any:
        try:
            capacity = check(value)
        except ValueError:
            raise ValueError(
                "give a whole number of units, or one for each partition, as in env.capacity.gpu=64"
            ) from None
        if isinstance(capacity, dict) and not 1 <= len(capacity) <= MOST_PARTITIONS:
            raise ValueError(f"give 1 to {MOST_PARTITIONS} partitions")
        return capacity

    @field_validator("slurm_conf", mode="before")
    @classmethod
    def _read(cls, value: Any) -> Any:
        """What is stored is the file's content, since the file changes once the advice is taken."""
        return read_slurm_conf(value) if isinstance(value, str) else value

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.slurm_conf and self.today not in (None, "slurm_conf"):
            raise ValueError("env.today and env.slurm_conf both say what today's way is; set one of them to null")
        if self.slurm_conf and self.slurm_conf.backfills != self.backfill:
            raise ValueError(f"the SchedulerType in env.slurm_conf needs env.backfill={str(not self.backfill).lower()}")
        if self.reservations > 1 and not self.backfill:
            raise ValueError("env.reservations applies only with env.backfill=true")
        if self.guide and not self.guided:
            raise ValueError("env.guide applies only with env.guided=true")
        if isinstance(self.capacity, dict) and self.data is None:
            raise ValueError("a capacity for each partition applies only to a log, given as env.data=FILE")
        return self

    @field_validator("max_wait", mode="before")
    @classmethod
    def _in_seconds(cls, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        from allot.data.durations import duration_seconds  # it imports pandas

        if math.isnan(seconds := duration_seconds(value)):
            raise ValueError("give seconds, or a duration such as 12h or 1-00:00:00")
        return seconds
