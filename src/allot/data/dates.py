"""Dates in table cells. One format must read the whole column, and no other format may read it differently."""

import re
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from allot.data.columns import Column
from allot.data.numbers import as_floats
from allot.data.settings import Spelling
from allot.errors import UserError

_MONTH = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_DATE_LIKE = (
    f"(?i:(?:[a-z]+,? )?[0-9]{{1,4}}[-/.] ?[0-9]{{1,2}}[-/.] ?[0-9]{{1,4}}(?:[^0-9].*)?|.*(?:{_MONTH}).*[0-9].*)"
)
_COMPACT = "(?:19|20)[0-9]{2}(?:0[1-9]|1[0-2])(?:0[1-9]|[12][0-9]|3[01])(?:T?[0-9]{6}Z?)?"
_PLAIN_ISO = "[0-9]{4}-[0-9]{2}-[0-9]{2}[T ][0-9:.]+"
_ISO_OFFSET = "[+-][01][0-9]:[0-5][0-9]"
_SPACE = "[ \u00a0\u202f]"
_PARTS = (
    f"(?is)^(?P<day>.*?)(?:(?:T|(?:{_SPACE}|[,_:])+)"
    "(?P<hour>[01]?[0-9]|2[0-3]):(?P<minute>[0-5]?[0-9])(?::(?P<second>[0-5]?[0-9](?:[.,][0-9]+)?))?"
    f"{_SPACE}*(?:(?P<half>[ap])\\.?m\\.?)?{_SPACE}*"
    "(?P<zone>Z|UTC|GMT|(?:UTC|GMT)?[+-][01]?[0-9](?::?[0-5][0-9])?(?: [A-Z]{3,4})?)?"  # CST alone is ambiguous
    r"(?P<year> [0-9]{4})?(?: \(.*\))?)?$"
)
_FILLER = re.compile(r"\b(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|at|of)\b|(?<=[0-9])(?:st|nd|rd|th)\b")
# Formats of the day, once its parts have single spaces between them.
_PLAIN_FORMATS = ("%Y %m %d", "%Y%m%d", "%d %b %Y", "%d %b %y", "%b %d %Y", "%b %d %y", "%Y %b %d")
_DAY_FIRST, _MONTH_FIRST = ("%d %m %Y", "%d %m %y"), ("%m %d %Y", "%m %d %y")
_FORMATS_BY_DAY_FIRST = {True: _DAY_FIRST, False: _MONTH_FIRST, None: (*_DAY_FIRST, *_MONTH_FIRST, "%y %m %d")}
_GIVE_THE_FORMAT = "give the format, as in \"env.time_format='%y/%m/%d %H:%M:%S'\""


class Dates(NamedTuple):
    wall: np.ndarray  # seconds from 1970 to what the cell shows, whatever its zone; NaN for no value
    offsets: np.ndarray | None  # seconds ahead of UTC, if the cells say
    has_time: np.ndarray


def has_dates(column: Column, spelling: Spelling) -> bool:
    """Whether any value is a date. Those that are not are then mistakes, and are named as such."""
    if spelling.time_format and not np.isnan(_parsed(column.cells[column.present()][:1], spelling.time_format)).all():
        return True
    return column.only(_PLAIN_ISO) or bool(column.matches(_DATE_LIKE).any()) or column.only(_COMPACT)


def read_dates(column: Column, spelling: Spelling) -> Dates:
    if spelling.time_format:
        return _in_given_format(column, spelling.time_format)
    with suppress(pa.ArrowInvalid):  # the slower code below names the cell
        if column.only(_PLAIN_ISO):  # what most logs have, and Arrow reads it many times faster
            return Dates(_iso_seconds(column.cells, column), None, column.present())
        if column.only(_PLAIN_ISO + _ISO_OFFSET):
            wall = _iso_seconds(column.cells.str[: -len("+01:00")], column)
            return Dates(wall, _offsets(column, column.cells.str[-len("+01:00") :]), column.present())

    text = column.cells
    if column.only(_COMPACT):
        text = text.str.replace("^([0-9]{8})T?([0-9]{2})([0-9]{2})([0-9]{2})", r"\1 \2:\3:\4", regex=True)
    found = pc.extract_regex(pa.array(text), _PARTS)
    parts = {field.name: pd.Series(pc.struct_field(found, field.name), dtype="str") for field in found.type}
    midnights = _midnights(column, parts["day"] + parts["year"], spelling.day_first)
    return Dates(midnights + _time_of_day(column, parts), _offsets(column, parts["zone"]), _is_given(parts["hour"]))


def _in_given_format(column: Column, time_format: str) -> Dates:
    utc = _parsed(column.cells, time_format)
    column.refuse(column.present() & np.isnan(utc), f"is not a date in env.time_format={time_format!r}")
    has_time = column.present() & bool(re.search("%[HI]", time_format))
    without_zone = re.sub(" ?%[zZ]", "", time_format)
    if without_zone == time_format:
        return Dates(utc, None, has_time)
    wall = _parsed(column.cells, without_zone, exact=False)
    wall = np.where(np.isnan(wall), utc, wall)
    return Dates(wall, wall - utc, has_time)


def _parsed(text: pd.Series, time_format: str, **options: bool) -> np.ndarray:
    text = text.mask(text.isin(["now", "today"]), "")  # pandas reads these in any format
    try:
        dates = pd.to_datetime(text, format=time_format, utc=True, errors="coerce", **options)
    except (ValueError, re.error) as error:
        raise UserError(f"env.time_format={time_format!r} is not a format of strptime: {error}.") from None
    return _since_1970(dates.dt.tz_localize(None).to_numpy())


def _iso_seconds(text: pd.Series, column: Column) -> np.ndarray:
    return _since_1970(pa.array(text.where(column.present())).cast(pa.timestamp("ns")).to_numpy(zero_copy_only=False))


def _since_1970(moments: np.ndarray) -> np.ndarray:
    return (moments.astype("datetime64[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "s")


def _midnights(column: Column, days: pd.Series, day_first: bool | None) -> np.ndarray:
    """A log has few different days, so every format is tried on each of them."""
    present = column.present()
    codes, texts = pd.factorize(days)
    plain = pd.Series([_plain_day(text) for text in texts.tolist()], dtype="str")
    readings = [_parsed(plain, each)[codes] for each in (*_PLAIN_FORMATS, *_FORMATS_BY_DAY_FIRST[day_first])]
    complete = [reading for reading in readings if not np.isnan(reading[present]).any()]
    if not complete:
        unread = max((present & np.isnan(reading) for reading in readings), key=np.argmax)  # the furthest to get
        like = "2024-01-31 14:05:00" if unread[present.argmax()] else column.quoted(present)
        column.refuse(unread, f"is not a date like {like}. Write the whole column one way, or {_GIVE_THE_FORMAT}")
    for other in complete[1:]:
        if (differing := present & (other != complete[0])).any():
            one, another = (pd.Timestamp(each[differing.argmax()], unit="s") for each in (complete[0], other))
            column.refuse(
                differing,
                f"is ambiguous: it may be {one.day} {one:%B %Y} or {another.day} {another:%B %Y}. "
                f"If the year comes last, set env.day_first=true or false; or {_GIVE_THE_FORMAT}",
            )
    return complete[0]


def _plain_day(text: str) -> str:
    """`Wednesday, January 31st, 2024` becomes `jan 31 2024`."""
    text = re.sub(f"({_MONTH})[a-z]*", r" \1 ", _FILLER.sub(" ", text.lower()))
    plain = " ".join(re.findall(r"[^\s,./-]+", text))
    return plain if len(plain) == len("20240131") or " " in plain else ""  # strptime would take 2024131 for a day


def _time_of_day(column: Column, parts: dict[str, pd.Series]) -> np.ndarray:
    hour, minute, second = (as_floats("0" + parts[name].str.replace(",", ".")) for name in ("hour", "minute", "second"))
    half = parts["half"].str.lower()
    morning, afternoon = (half == "a").to_numpy(dtype=bool), (half == "p").to_numpy(dtype=bool)
    column.refuse(morning & (hour > 12), "is not a time on the twelve-hour clock")
    hour = np.select([morning, afternoon], [hour % 12, hour % 12 + 12], hour)
    return hour * 3600 + minute * 60 + second


def _offsets(column: Column, zones: pd.Series) -> np.ndarray | None:
    if not _is_given(zones).any():
        return None
    column.refuse(
        column.present() & ~_is_given(zones), "has no time zone, but other rows do. Give all or none of them one"
    )
    codes, texts = pd.factorize(zones)
    return np.array([_offset_seconds(text) for text in texts.tolist()])[codes]


def _offset_seconds(zone: str) -> int:
    if not (found := re.search("([+-])([0-9]{1,2}?)(?::?([0-9]{2}))?(?: |$)", zone)):
        return 0
    sign, hours, minutes = found.groups("0")
    seconds = int(hours) * 3600 + int(minutes) * 60
    return -seconds if sign == "-" else seconds


def _is_given(part: pd.Series) -> np.ndarray:
    return (part != "").to_numpy(dtype=bool)
