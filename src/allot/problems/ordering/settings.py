"""What `env=ordering` accepts. The defaults are in `conf/env/ordering.yaml`."""

from typing import Annotated

from pydantic import Field, PositiveFloat

from allot.problems.ordering.files import MOST_ITEMS
from allot.problems.settings import LevelledSettings
from allot.settings import ColumnName, Settings, Share


class BacklogColumns(Settings):
    id: ColumnName
    value: ColumnName
    effort: ColumnName
    risk: ColumnName
    depends_on: ColumnName
    blocks: ColumnName = None
    summary: ColumnName = None
    status: ColumnName = None


class OrderingSettings(LevelledSettings):
    levels: dict[str, Annotated[int, Field(ge=1, le=MOST_ITEMS)]]
    slots: int = Field(ge=1, le=MOST_ITEMS)
    budget: PositiveFloat | None
    horizon: PositiveFloat | None
    risk_tolerance: Share | None
    columns: BacklogColumns
    decimal_comma: bool | None
    done_statuses: list[str] | None = None
    check_totals: bool | None = None

    searchable = ("slots",)
    for_one_file = ("check_totals",)
    file_figures = ("budget", "horizon", "risk_tolerance")
