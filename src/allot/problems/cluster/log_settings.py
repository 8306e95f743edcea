"""How a cluster's log is read. The defaults are in `conf/env/cluster.yaml`."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, PositiveInt

from allot.settings import ColumnName, Settings

MAX_SKIPPED_FIELDS = 999


def _as_filter(value: Any) -> Any:
    if isinstance(value, str) and (found := re.fullmatch(r"([^=:]+)[=:](.+)", value)):
        return {found[1].strip(): [each.strip() for each in found[2].split(",")]}
    if value is None:
        return None
    if not isinstance(value, Mapping):
        raise ValueError("give a column and the value to keep, as in env.where=partition:gpu")
    for column, wanted in value.items():
        if wanted is None or wanted == [] or isinstance(wanted, Mapping):
            raise ValueError(f"give the value of {column} to keep, or a list of values")
    return {column: _as_text(wanted) for column, wanted in value.items()}


def _as_text(value: Any) -> Any:
    return [str(each) for each in value] if isinstance(value, list | tuple) else str(value)


def _as_names(value: Any) -> Any:
    return [name.strip() for name in value.split(",")] if isinstance(value, str) else value


def _name_or_count(field: str) -> str:
    if field.isdecimal() and float(field) > MAX_SKIPPED_FIELDS:
        raise ValueError(f"a number skips so many fields, at most {MAX_SKIPPED_FIELDS}")
    return field


class LogColumns(Settings):
    job_id: ColumnName
    arrival: ColumnName
    runtime: ColumnName
    start: ColumnName
    end: ColumnName
    size: ColumnName
    time_limit: ColumnName


class LogSettings(Settings):
    capacity: PositiveInt | None
    where: Annotated[dict[str, str | list[str]] | None, BeforeValidator(_as_filter)]
    unit: Literal["auto", "gpus", "processors"]
    columns: LogColumns
    fields: Annotated[list[Annotated[str, AfterValidator(_name_or_count)]] | None, BeforeValidator(_as_names)]
    separator: Annotated[str, Field(min_length=1)] | None
    time_unit: Literal["milliseconds", "seconds", "minutes", "hours", "days"]
    day_first: bool | None
    decimal_comma: bool | None
