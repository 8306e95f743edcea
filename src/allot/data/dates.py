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
from allot.data.zones import read_offsets
from allot.errors import UserError

_MONTH = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_DATE_LIKE = (
    f"(?i:(?:[a-z]+,? )?[0-9]{{1,4}}[-/.] ?[0-9]{{1,2}}[-/.] ?[0-9]{{1,4}}(?:[^0-9].*)?|.*(?:{_MONTH}).*[0-9].*)"
    "|[0-9]{8} [0-9]{1,2}:.*"
)
_COMPACT = "(?:19|20)[0-9]{2}(?:0[1-9]|1[0-2])(?:0[1-9]|[12][0-9]|3[01])(?:T?[0-9]{4}(?:[0-9]{2})?Z?)?"
_PLAIN_ISO = "[0-9]{4}-[0-9]{2}-[0-9]{2}[T ][0-9:.]+"
_ISO_OFFSET = "[+-][01][0-9]:[0-5][0-9]"
_SPACE = "[ \u00a0\u202f]"
_PARTS = (
    f"(?is)^(?P<day>.*?)(?:(?:T|(?:{_SPACE}|[,_:])+)"
    "(?P<hour>[01]?[0-9]|2[0-3]):(?P<minute>[0-5]?[0-9])(?::(?P<second>[0-5]?[0-9](?:[.,][0-9]+)?))?"
    f"{_SPACE}*(?:(?P<half>[ap])\\.?m\\.?)?{_SPACE}*"
    "(?P<zone>Z|(?-i:[A-Z]{3,5})|UTC|GMT|(?:UTC|GMT)?[+-][01]?[0-9](?::?[0-5][0-9])?(?: [A-Z]{3,4})?)?"
    r"(?P<year> [0-9]{4})?(?: \(.*\))?)?$"
)
_FILLER = re.compile(r"\b(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|at|of)\b|(?<=[0-9])(?:st|nd|rd|th)\b")
# Formats of the day, once its parts have single spaces between them.
_PLAIN_FORMATS = ("%Y %m %d", "%Y%m%d", "%d %b %Y", "%d %b %y", "%b %d %Y", "%b %d %y", "%Y %b %d")
_DAY_FIRST, _MONTH_FIRST = ("%d %m %Y", "%d %m %y"), ("%m %d %Y", "%m %d %y")
_FORMATS_BY_DAY_FIRST = {True: _DAY_FIRST, False: _MONTH_FIRST, None: (*_DAY_FIRST, *_MONTH_FIRST, "%y %m %d")}
_ZONE_TEXTS = {"%z": "Z|[+-][0-9]{2}(?::?[0-9]{2})?", "%Z": r"[A-Za-z][\w/+-]*"}
_GIVE_THE_FORMAT = "give the format, as in \"env.time_format='%y/%m/%d %H:%M:%S'\""


class Dates(NamedTuple):
    wall: np.ndarray  # seconds from 1970 to what the cell shows, whatever its zone; NaN for no value
    offsets: np.ndarray | None  # seconds ahead of UTC, if the cells say
    has_time: np.ndarray


def has_dates(column: Column, spelling: Spelling) -> bool:
    """Whether any value is a date. Those that are not are then mistakes, and are named as such."""
    if spelling.time_format:
        wall, _ = _wall_and_zones(column.cells[column.present()][:1], spelling.time_format)
        if not np.isnan(wall).all():
            return True
    return column.only(_PLAIN_ISO) or bool(column.matches(_DATE_LIKE).any()) or column.only(_COMPACT)


def read_dates(column: Column, spelling: Spelling) -> Dates:
    if spelling.time_format:
        return _in_given_format(column, spelling.time_format, spelling.time_zone)
    with suppress(pa.ArrowInvalid):  # the slower code below names the cell
        if column.only(_PLAIN_ISO):  # what most logs have, and Arrow reads it many times faster
            return Dates(_iso_seconds(column.cells, column), None, column.present())
        if column.only(_PLAIN_ISO + _ISO_OFFSET):
            wall = _iso_seconds(column.cells.str[: -len("+01:00")], column)
            return Dates(wall, read_offsets(column, column.cells.str[-len("+01:00") :], wall, None), column.present())

    text = column.cells
    if column.only(_COMPACT):
        text = text.str.replace("^([0-9]{8})T?([0-9]{2})([0-9]{2})", r"\1 \2:\3", regex=True)
        text = text.str.replace("(:[0-9]{2})([0-9]{2})", r"\1:\2", regex=True)
    found = pc.extract_regex(pa.array(text), _PARTS)
    parts = {field.name: pd.Series(pc.struct_field(found, field.name), dtype="str") for field in found.type}
    wall = _midnights(column, parts["day"] + parts["year"], spelling.day_first) + _time_of_day(column, parts)
    has_time = (parts["hour"] != "").to_numpy(dtype=bool)
    return Dates(wall, read_offsets(column, parts["zone"], wall, spelling.time_zone), has_time)


def _in_given_format(column: Column, time_format: str, time_zone: str | None) -> Dates:
    wall, zones = _wall_and_zones(column.cells.where(column.present(), ""), time_format)
    column.refuse(column.present() & np.isnan(wall), f"is not a date in env.time_format={time_format!r}")
    has_time = column.present() & bool(re.search("%[HI]", time_format))
    return Dates(wall, read_offsets(column, zones, wall, time_zone), has_time)


def _wall_and_zones(text: pd.Series, time_format: str) -> tuple[np.ndarray, pd.Series]:
    """Each zone's text is put into the format in turn, as pandas knows few zones and forgets the time as written."""
    zones = pd.Series("", text.index, dtype="str")
    code = next((code for code in _ZONE_TEXTS if code in time_format), None)
    if code is None:
        return _on_either_clock(text, time_format), zones
    wall, unread = np.full(len(text), np.nan), (text != "").to_numpy(dtype=bool, copy=True)
    while unread.any():
        first = text[unread][:1]
        formats = {zone: time_format.replace(code, zone) for zone in re.findall(_ZONE_TEXTS[code], first.iloc[0])}
        zone = next((zone for zone, each in formats.items() if not np.isnan(_on_either_clock(first, each)[0])), None)
        if zone is None:
            break
        wall[unread] = _on_either_clock(text[unread], formats[zone])
        zones[unread] = zone
        unread &= np.isnan(wall)
    return wall, zones


def _on_either_clock(text: pd.Series, time_format: str) -> np.ndarray:
    """Beside %H, strptime ignores AM and PM."""
    wall = _parsed(text, time_format)
    if "%p" not in time_format or "%H" not in time_format:
        return wall
    twelve_hour = _parsed(text, time_format.replace("%H", "%I"))
    return np.where(np.isnan(twelve_hour), wall, twelve_hour)


def _parsed(text: pd.Series, time_format: str) -> np.ndarray:
    text = text.mask(text.isin(["now", "today"]), "")  # pandas reads these in any format
    try:
        dates = pd.to_datetime(text, format=time_format, utc=True, errors="coerce")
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
