"""Points in time and durations in table cells, as seconds."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from allot.data.numbers import looks_like_number, read_amounts
from allot.data.tables import Column

UNIT_SECONDS = {"milliseconds": 0.001, "seconds": 1.0, "minutes": 60.0, "hours": 3600.0, "days": 86400.0}
UNIT_WORDS = {
    word: unit
    for unit, words in {
        "milliseconds": ("ms", "millis", "millisecond"),
        "seconds": ("s", "sec", "secs", "second"),
        "minutes": ("m", "min", "mins", "minute"),
        "hours": ("h", "hr", "hrs", "hour"),
        "days": ("d", "day"),
    }.items()
    for word in (unit, *words)
}
MAX_SECONDS = 1e11  # 3,000 years: more is a wrong unit

_MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_PLAIN_ISO = "[0-9]{4}-[0-9]{2}-[0-9]{2}[T ][0-9:.]+"
_YEAR_FIRST = "[0-9]{4}[-/.][0-9]{1,2}[-/.][0-9]{1,2}(?:[T ,].*)?"
_YEAR_LAST = "(?:[0-9]{1,2}[-/.][0-9]{1,2}[-/.][0-9]{4}|[0-9]{1,2}[/.][0-9]{1,2}[/.][0-9]{2})(?:[T ,].*)?"
_COMPACT = "(?:19|20)[0-9]{2}(?:0[1-9]|1[0-2])(?:0[1-9]|[12][0-9]|3[01])(?:T?[0-9]{6}Z?)?"
_MONTH_NAMED = (
    f"(?:[A-Za-z]+,? +)?(?:[0-9]{{1,2}}[a-z.]*[- ]{_MONTH}[-., ]+[0-9]{{2}}.*|{_MONTH}\\.? +[0-9]{{1,2}}.*[0-9]{{4}}.*)"
)
_ZONE = ".*:[0-9.]+ ?(?:[AP]M ?)?(?:Z|[+-][0-9]{2}(?::?[0-9]{2})?)"
_CLOCK = re.compile(r"(?:(\d+)(?:-| days?,? ))?(\d+):([0-5]?\d):([0-5]?\d(?:[.,]\d+)?)")
_AMOUNT_WITH_UNIT = re.compile(r"(\d+(?:\.\d+)?) ?([a-z]+)[ ,]*")
_MAX_DURATION_CHARACTERS = 60
_SPREADSHEET_DAYS = range(40_000, 55_000)  # counted from 1900, so the years 2009 to 2050


@dataclass(frozen=True)
class Spelling:
    """What a file cannot always show about itself; from `env.time_unit`, `env.day_first` and `env.decimal_comma`."""

    time_unit: str
    day_first: bool | None = None
    decimal_comma: bool | None = None


@dataclass(frozen=True)
class Times:
    seconds: np.ndarray  # since 1970 for dates; NaN where a cell has no value
    written_as: str  # "dates", "durations" (01:30:00, 90 min) or the unit of plain numbers


def read_instants(column: Column, spelling: Spelling) -> Times:
    """Dates, or else numbers on a clock of the file's own."""
    if has_dates(column):
        return Times(_read_dates(column, spelling.day_first), "dates")
    column.refuse(
        column.present() & ~looks_like_number(column), "is neither a finite number nor a date like 2024-01-31 14:05:00"
    )
    return read_durations(column, spelling)


def read_arrival_times(column: Column, spelling: Spelling) -> Times:
    """As `read_instants`, but dates that a spreadsheet saved as its day numbers are not taken for seconds."""
    times, present = read_instants(column, spelling), column.present()
    may_be_day = (times.seconds > _SPREADSHEET_DAYS.start) & (times.seconds < _SPREADSHEET_DAYS.stop)
    if times.written_as == "seconds" and not _unit_in_name(column.name) and may_be_day[present].all():
        column.refuse(
            present,
            "may be one of a spreadsheet's day numbers. Format the column as dates, or end its name with its unit, "
            f"as in {column.name}_days or {column.name}_s",
        )
    return times


def read_durations(column: Column, spelling: Spelling) -> Times:
    """Numbers (in the unit that ends the column's name, or else `time_unit`), `[D-]HH:MM:SS`, or `1h 30m`."""
    present = column.present()
    if 2 * (present & ~looks_like_number(column)).sum() > present.sum():
        codes, texts = pd.factorize(column.cells)
        times = Times(np.array([duration_seconds(text) for text in texts.tolist()])[codes], "durations")
        column.refuse(
            present & np.isnan(times.seconds),
            "is not a duration that can be read only one way. Write the whole column as numbers, or like "
            "01:30:00, 2-01:30:00 or 1h 30m",
        )
    else:
        unit = _unit_in_name(column.name) or spelling.time_unit
        times = Times(read_amounts(column, bool(spelling.decimal_comma)) * UNIT_SECONDS[unit], unit)
    column.refuse(
        times.seconds > MAX_SECONDS,
        f"read as {times.written_as} is over 3,000 years. Set env.time_unit, or end the column's name with its unit",
    )
    return times


def has_dates(column: Column) -> bool:
    """Whether most values are dates. The others are then mistakes, and are named as such."""
    values = column.present().sum()
    dates = column.matches(f"{_YEAR_FIRST}|{_YEAR_LAST}|{_MONTH_NAMED}").sum()
    return bool(values and (2 * dates >= values or column.matches(_COMPACT).sum() == values))


def _unit_in_name(name: str) -> str | None:
    words = re.findall("[A-Z]?[a-z]+|[A-Z]+", name)
    return UNIT_WORDS.get(words[-1].lower()) if words else None


def duration_seconds(text: str) -> float:
    text = text.lower()
    if len(text) > _MAX_DURATION_CHARACTERS:
        return np.nan
    if clock := _CLOCK.fullmatch(text):
        days, hours, minutes, seconds = clock.groups("0")
        return ((int(days) * 24 + int(hours)) * 60 + int(minutes)) * 60 + float(seconds.replace(",", "."))
    parts = _AMOUNT_WITH_UNIT.findall(text)
    units = [UNIT_WORDS.get(word, "") for _, word in parts]
    if not parts or not all(units) or _AMOUNT_WITH_UNIT.sub("", text):
        return np.nan
    return sum(float(amount) * UNIT_SECONDS[unit] for (amount, _), unit in zip(parts, units, strict=True))


def _read_dates(column: Column, day_first: bool | None) -> np.ndarray:
    if (column.matches(_PLAIN_ISO) == column.present()).all():
        seconds = _parsed(column.cells, "ISO8601")
    else:
        seconds = _dates_in_any_spelling(column, day_first)
    column.refuse(
        column.present() & np.isnan(seconds), "is not a date like 2024-01-31 14:05:00 or 2024-01-31T14:05:00+01:00"
    )
    return seconds


def _dates_in_any_spelling(column: Column, day_first: bool | None) -> np.ndarray:
    present, year_last, named = column.present(), column.matches(_YEAR_LAST), column.matches(_MONTH_NAMED)
    text = column.cells.str.replace(" ?(UTC|GMT)$", "Z", regex=True).str.replace("[ ,\u202f]+", " ", regex=True)
    text = text.str.replace("^([0-9]{8})([0-9]{6}Z?)$", r"\1T\2", regex=True)
    if year_last.any():
        text = text.mask(year_last, _with_year_first(column, text, year_last, day_first))
    zoned = text.str.fullmatch(_ZONE).to_numpy(dtype=bool)
    if zoned.any():
        column.refuse(present & ~zoned, "has no time zone, but other rows do. Give all or none of them one")

    # pandas reads ISO dates a hundred times faster than any other, so the twelve-hour clock is undone here.
    morning, afternoon = column.matches("(?i:.*[0-9][ \u202f]?am)"), column.matches("(?i:.*[0-9][ \u202f]?pm)")
    numeric = year_last | column.matches(f"{_YEAR_FIRST}|{_COMPACT}")
    seconds = np.full(len(text), np.nan)
    seconds[numeric] = _parsed(text[numeric].str.replace(" ?[AaPp][Mm]$", "", regex=True), "ISO8601")
    hours = seconds % 86400 // 3600
    seconds += 43200 * ((afternoon & (hours < 12)).astype(int) - (morning & (hours == 12)))
    # Names of zones are ambiguous (CST, IST), so a date that has one is not read.
    named = named & ~column.matches(".*:[0-9]{2}(?: [AP]M)? (?:[A-FH-Z][A-Z]{1,2}T)(?: .*)?")
    seconds[named] = _parsed(text[named], "mixed")
    return seconds


def _parsed(text: pd.Series, date_format: str) -> np.ndarray:
    dates = pd.to_datetime(text, format=date_format, utc=True, errors="coerce")
    since_1970 = dates.dt.tz_localize(None).to_numpy("datetime64[us]") - np.datetime64(0, "us")
    return since_1970 / np.timedelta64(1, "s")


def _with_year_first(column: Column, text: pd.Series, year_last: np.ndarray, day_first: bool | None) -> pd.Series:
    if day_first is None:
        over_twelve = "(?:1[3-9]|[23][0-9])"
        day_first = bool((year_last & column.matches(f"{over_twelve}[-/.].*")).any())
        month_first = (year_last & column.matches(f"[0-9]+[-/.]{over_twelve}[-/.].*")).any()
        if not day_first and not month_first:
            column.refuse(year_last, "may start with the day or the month. Say which, with env.day_first=true or false")
    month_and_day = r"\2-\1" if day_first else r"\1-\2"
    start = "^([0-9]{1,2})[-/.]([0-9]{1,2})[-/.]"
    text = text.str.replace(start + "([0-9]{4})", rf"\3-{month_and_day}", regex=True)
    return text.str.replace(start + "([0-9]{2})", rf"20\3-{month_and_day}", regex=True)
