"""What `env=inspection` accepts. The defaults are in `conf/env/inspection.yaml`."""

from typing import Any, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, field_validator, model_validator

from allot.data.settings import Spelling
from allot.problems.inspection.maps import MOST_SIDE
from allot.problems.inspection.state import REGIONS
from allot.problems.settings import ProblemSettings
from allot.settings import ColumnName, Settings, Share


class DieColumns(Settings):
    wafer: ColumnName
    lot: ColumnName
    x: ColumnName
    y: ColumnName
    result: ColumnName
    passed: ColumnName
    failed: ColumnName
    bin: ColumnName
    time: ColumnName = None


class GridMarks(Settings):
    """The characters of a grid that have each meaning, besides the usual ones."""

    no_die: str | None = None
    passed: str | None = None
    failed: str | None = None
    untested: str | None = None

    @model_validator(mode="after")
    def _one_meaning_each(self) -> Self:
        marks = [mark for _, given in self for mark in set(given or "")]
        if twice := next((mark for mark in marks if marks.count(mark) > 1), None):
            raise ValueError(f"{twice!r} is given two meanings; keep one")
        return self


class InspectionSettings(ProblemSettings):
    data: str | None
    objective: Literal["net_value", "catch_rate"]
    budget: PositiveFloat = Field(le=MOST_SIDE**2)
    value: PositiveFloat
    cost: NonNegativeFloat
    random_prices: bool
    misses: Share
    false_alarms: Share
    carry: Share
    tile: int | None = Field(ge=1, le=32)
    shortlist: int | None = Field(ge=1, le=REGIONS)
    next_dies: PositiveInt
    size: int = Field(ge=4, le=MOST_SIDE)
    lot_size: int = Field(ge=1, le=100)
    no_pattern: Share
    columns: DieColumns
    pass_bins: list[int] = Field(min_length=1)
    grid: GridMarks = GridMarks()
    outline: str | None = None
    repeats: Literal["last", "any_failure"] | None = None
    day_first: bool | None = None
    time_format: str | None = None

    searchable = ("carry", "tile", "shortlist")
    for_one_file = ("outline", "repeats")
    rules_depend_on = ("objective",)

    @field_validator("pass_bins", mode="before")
    @classmethod
    def _one_bin_as_a_list(cls, given: Any) -> Any:
        return [given] if isinstance(given, int) else given

    def spelling(self) -> Spelling:
        return Spelling.checked({"day_first": self.day_first, "time_format": self.time_format}, "env")
