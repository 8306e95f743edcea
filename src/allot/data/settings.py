"""What a user can say about a file. Each problem's YAML lists the keys that apply to it."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BeforeValidator, Field

from allot.settings import ColumnName, Settings

MAX_SKIPPED_FIELDS = 999


def _usable_format(time_format: str) -> str:
    if "%y" not in time_format.lower():
        raise ValueError("give the codes of strptime, with a year among them, as in '%y/%m/%d %H:%M:%S'")
    if "%z" in time_format and "%Z" in time_format:
        raise ValueError("give %z or %Z, not both")
    return time_format


def _known_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except KeyError, ValueError, OSError:
        raise ValueError("give a zone's name, such as Europe/Berlin or UTC") from None
    return name


class Spelling(Settings):
    """What a table cannot always show about its numbers and times. None leaves it to the cells."""

    decimal_comma: bool | None = None
    time_unit: Literal["milliseconds", "seconds", "minutes", "hours", "days"] = "seconds"
    time_format: Annotated[str, AfterValidator(_usable_format)] | None = None
    time_zone: Annotated[str, AfterValidator(_known_zone)] | None = None
    day_first: bool | None = None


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


class JobColumns(Settings):
    job_id: ColumnName = None
    arrival: ColumnName = None
    time_of_day: ColumnName = None
    eligible: ColumnName = None
    runtime: ColumnName = None
    start: ColumnName = None
    end: ColumnName = None


class JobLogSettings(Spelling):
    """How a job log is read. A problem adds its own roles to `columns`."""

    columns: JobColumns = JobColumns()
    where: Annotated[dict[str, str | list[str]] | None, BeforeValidator(_as_filter)] = None
    fields: Annotated[list[Annotated[str, AfterValidator(_name_or_count)]] | None, BeforeValidator(_as_names)] = None
    separator: Annotated[str, Field(min_length=1)] | None = None
