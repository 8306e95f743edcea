"""Points in time in table cells, written as dates or as numbers, and checked against what times can be."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from allot.data.clock import DATES, Clock
from allot.data.columns import Column
from allot.data.dates import has_dates, read_dates
from allot.data.durations import DAY, UNIT_SECONDS, refuse_ages, unit_in_name
from allot.data.numbers import looks_like_number, read_amounts
from allot.data.settings import Spelling
from allot.data.zones import in_zone, offset_in_name

# Unix times of 1980 and of 31 December 2099. Databases write a date outside of these where they have none.
_EARLIEST, _LATEST = 315_532_800, 4_102_300_000
_LARGEST_32_BIT = 2**31 - 1
_NO_DATE = r"(?:0|-1)(?:\.0*)?|(?:0000|0001|9999)-.*|[0-9]+[-/.][0-9]+[-/.](?:0000|0001|9999).*"
_NO_NUMBER = r"-1(?:\.0*)?"
_SPREADSHEET_DAYS = (40_000, 55_000)  # counted from 1900, so the years 2009 to 2050
_ROUNDED = r"[0-9](?:[.,][0-9]{1,8})?[eE]\+(?:0?9|1[0-9])"  # a Unix time such as 1.70669E+12
_SET_THE_ZONE = "Set env.time_zone, as in env.time_zone=Europe/Berlin"


@dataclass(frozen=True)
class Times:
    column: Column
    seconds: np.ndarray  # on the clock; NaN where a cell has no value, or a placeholder
    clock: Clock
    second_pass: np.ndarray | None = None  # the same, with the later reading of the hour that repeats in autumn

    def after(self, earlier: Times) -> Self:
        """These times, which follow the earlier ones of their rows and must be on a clock that can be compared."""
        ours, theirs, other = self.clock, earlier.clock, earlier.column.name
        is_placeholder = (self.seconds == 0) & (earlier.seconds > 0)
        if _are_unix_times(earlier.seconds):
            is_placeholder |= _is_placeholder(self.seconds) if ours.has_dates else self.seconds > _LATEST
        seconds = np.where(is_placeholder, np.nan, self.seconds)
        both = ~np.isnan(seconds - earlier.seconds)
        if ours.has_dates != theirs.has_dates and None in (ours.zero, theirs.zero):
            self.column.refuse(both, f"cannot be compared with {other}. Write both as dates, or neither")
        if ours.is_local != theirs.is_local:
            difference = (
                f"has no time zone, but {other} has one" if ours.is_local else f"has a time zone, but not {other}"
            )
            self.column.refuse(both, f"{difference}. {_SET_THE_ZONE}")
        if self.second_pass is not None:
            seconds = np.where(seconds < earlier.seconds, self.second_pass, seconds)
        return replace(self, seconds=seconds)

    def since(self, earlier: Times) -> np.ndarray:
        """Seconds from the earlier time of each row. None may be negative."""
        seconds = np.round(self.after(earlier).seconds - earlier.seconds, 6)  # dates as floats are good to 1 µs
        cure = "Correct it, or set env.time_zone if the clocks went back" if self.clock.is_local else "Correct it"
        self.column.refuse(seconds < 0, f"is before the row's {earlier.column.name}. {cure}")
        return seconds

    def notes(self) -> list[str]:
        repeated = 0 if self.second_pass is None else int((self.second_pass > self.seconds).sum())
        note = (
            f"The clocks went back, so {repeated:,} of the times in {self.column.name} may be an hour later. "
            "Each is taken as the earliest that its row allows."
        )
        return [note] if repeated else []


def read_times(column: Column, spelling: Spelling, end_of_day: bool = False) -> Times:
    """Dates, or else numbers. A date without a time is the start of its day, or with `end_of_day` its end."""
    if spelling.time_format or has_dates(column, spelling):
        times = _from_dates(column.emptied(_NO_DATE), spelling, end_of_day)
    else:
        times = _from_numbers(column.emptied(_NO_NUMBER), spelling)
    seconds = np.where(_are_unix_times(times.seconds) & _is_placeholder(times.seconds), np.nan, times.seconds)
    return replace(times, column=column, seconds=seconds)


def read_arrival_times(column: Column, spelling: Spelling) -> Times:
    """The times that set a file's clock. Dates that a spreadsheet saved as day numbers are not taken for seconds."""
    times = read_times(column, spelling)
    if times.clock.written_as == "seconds" and may_be_day_numbers(times.seconds) and not unit_in_name(column):
        column.refuse(
            ~np.isnan(times.seconds),
            "may be one of a spreadsheet's day numbers. Format the column as dates, or end its name with its unit, "
            f"as in {column.name}_days or {column.name}_s",
        )
    return times


def may_be_day_numbers(numbers: np.ndarray) -> bool:
    known = numbers[~np.isnan(numbers)]
    return bool(((known > _SPREADSHEET_DAYS[0]) & (known < _SPREADSHEET_DAYS[1])).all())


def _from_dates(column: Column, spelling: Spelling, end_of_day: bool) -> Times:
    wall, offsets, has_time = read_dates(column, spelling)
    if end_of_day:
        wall = np.where(has_time, wall, wall + DAY)
    clock = Clock(DATES, 0.0, spelling.time_zone)
    if offsets is None and (named := offset_in_name(column)) is not None:
        if named == 0 and spelling.time_zone is None:
            return Times(column, wall, replace(clock, zone="UTC"))  # so that a plan, like the file, shows no offset
        offsets = np.full(len(wall), named)
    if offsets is not None:
        by_time = pd.Series(offsets, wall - offsets)[~np.isnan(wall)].sort_index()
        return Times(column, wall - offsets, replace(clock, offsets=by_time[by_time.diff() != 0]))
    if spelling.time_zone is None:
        return Times(column, wall, clock)
    earlier, later = (in_zone(wall, spelling.time_zone, summer_time) for summer_time in (True, False))
    column.refuse(
        ~np.isnan(wall) & np.isnan(earlier),
        f"is no time in {spelling.time_zone}, where the clocks skipped that hour. Check env.time_zone",
    )
    return Times(column, np.fmin(earlier, later), clock, np.fmax(earlier, later))


def _from_numbers(column: Column, spelling: Spelling) -> Times:
    column.refuse(
        column.present() & ~looks_like_number(column),
        "is neither a finite number nor a date like 2024-01-31 14:05:00. For other dates, set env.time_format",
    )
    numbers = read_amounts(column, bool(spelling.decimal_comma), most=1e19)
    rounded = column.matches(_ROUNDED)
    if (rounded == (numbers >= 1e9)).all():
        column.refuse(
            rounded, "has lost its last digits, as when a spreadsheet saves a long number. Export the file again"
        )
    named_unit = unit_in_name(column)
    unit = named_unit or _unit_of_unix_times(numbers, spelling.time_unit)
    seconds = numbers * UNIT_SECONDS[unit]
    is_unix = _are_unix_times(seconds)
    if not is_unix:
        refuse_ages(column, seconds, unit)
    is_inferred = unit not in (named_unit, spelling.time_unit)
    clock = Clock(unit, 0.0 if is_unix else None, spelling.time_zone, unit_is_inferred=is_inferred)
    return Times(column, seconds, clock)


def _unit_of_unix_times(numbers: np.ndarray, time_unit: str) -> str:
    """Numbers such as 1706691600000 would be ages as seconds, and are dates of our time in just one smaller unit."""
    smaller = ("milliseconds", "microseconds", "nanoseconds") if time_unit == "seconds" else ()
    fitting = (unit for unit in (time_unit, *smaller) if _are_unix_times(numbers * UNIT_SECONDS[unit]))
    return next(fitting, time_unit)


def _are_unix_times(seconds: np.ndarray) -> bool:
    """Whether some fall in our time, and none between that and the zero that stands for no time."""
    is_recent = (seconds >= _EARLIEST) & (seconds <= _LATEST)
    return bool(is_recent.any()) and not ((seconds > DAY) & (seconds < _EARLIEST)).any()


def _is_placeholder(unix_times: np.ndarray) -> np.ndarray:
    return (unix_times <= DAY) | (unix_times > _LATEST) | (unix_times == _LARGEST_32_BIT)
