"""A date and its time of day that stand in two columns: joined where that is plain, and else asked about."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

import pandas as pd

from allot.data.columns import Column
from allot.data.dates import has_dates
from allot.data.durations import UNIT_SECONDS, UNIT_WORDS
from allot.data.settings import Spelling
from allot.data.sheets import Sheet
from allot.data.text import name_key, name_words, typed
from allot.errors import UserError

_TIME_OF_DAY = "(?:[01]?[0-9]|2[0-3]):[0-9]{2}.*"
_MIDNIGHT = r"[ T]00:00(?::00(?:\.0+)?)?"  # what some programs add to a date
_BARE_DATE = f"(?:[^:]*[0-9A-Za-z][-/. ][^:]*[-/. ][^:]*|[0-9]{{8}})(?:{_MIDNIGHT})?"
_SMALL_NUMBER = "[0-9]{1,8}(?:[.,][0-9]*)?"  # less than any Unix time
_DATE_NAMES = ("date", "day", "datetime", "timestamp", "dt", "ts")
_TIME_NAMES = ("time", "timeofday", "hour", "hourofday", "hr", "hh", "hhmm", "hhmmss", "minute", "minuteofday")
_LENGTH_WORDS = {
    "limit", "timelimit", "wall", "walltime", "cpu", "cputime", "gpu", "run", "runtime", "elapsed", "duration", "wait",
    "taken", "used", "latency", "estimate", "requested",
}  # fmt: skip


def join_named_pairs(sheet: Sheet, columns: dict[int, Column]) -> list[int]:
    """Add to `submit_date` the times of `submit_time`, or of a `time` just to its right. Gives their positions."""
    joined = []
    for position, dates in list(columns.items()):
        same_event = sheet.positions(f"{_event(dates)}time")
        beside = {position + 1}.intersection(sheet.positions("time") + sheet.positions("time_of_day"))
        partner = next(iter(same_event or beside), None)
        if partner is not None and sheet.column(partner).only(_TIME_OF_DAY) and dates.only(_BARE_DATE):
            columns[position] = _with_times(dates, sheet.column(partner))
            columns.pop(partner, None)
            joined.append(partner)
    return joined


def join_rows_date(sheet: Sheet, times: Column, earlier: Sequence[int]) -> tuple[Column, list[int]]:
    """Times of day fall on the date of the row's latest earlier event that has one, or else on its `date`."""
    if times.only(_TIME_OF_DAY):
        for position in [*reversed(earlier), *_date_positions(sheet)]:
            if (dates := sheet.column(position)).only(_BARE_DATE):
                dates.refuse(times.present() & ~dates.present(), f"gives no date for the row's {times.name}")
                return replace(times, cells=(_days(dates) + " " + times.cells).where(times.present(), "")), [position]
    return times, []


def join_chosen(sheet: Sheet, dates: Column, position: int) -> tuple[Column, list[int]]:
    """The dates with the column that env.columns.time_of_day names, and the positions that this uses."""
    written, used = sheet.column(position), [position]
    dates.refuse(
        dates.present() & ~dates.matches(_BARE_DATE), "is not a date alone, which env.columns.time_of_day needs"
    )
    clock = written.cells
    if written.only(r"[0-9]{1,6}(?:\.0)?"):
        clock = _clock_of_numbers(written)
        minutes = [at for word in ("minute", "min") for at in sheet.positions(_event(written) + word) if at != position]
        if minutes and written.only(r"[0-9]{1,2}(?:\.0)?"):
            clock = clock.str.removesuffix("00") + sheet.cells[minutes[0]].str.zfill(2)
            used.append(minutes[0])
    times = replace(written, cells=clock.where(written.present(), ""))
    written.refuse(written.present() & ~times.matches(_TIME_OF_DAY), "is not a time of day such as 09:30, 930 or 9")
    return replace(_with_times(dates, times), name=f"{dates.name} + {times.name}"), used


def refuse_stray_times(dates: Column, unused: Iterable[Column]) -> None:
    """Dates alone would put a whole day's rows at its midnight, though the table may say more."""
    if not dates.only(_BARE_DATE):
        return
    names = {event + name for event in ("", _event(dates)) for name in _TIME_NAMES}
    for other in unused:
        by_name = name_key(other.name) in names and other.only(_SMALL_NUMBER)
        if by_name or (_LENGTH_WORDS.isdisjoint(name_words(other.name)) and other.only(_TIME_OF_DAY)):
            raise UserError(
                f"{dates.path}: the column {dates.name} has no time of day, and {other.name} may hold it. Set "
                f"env.columns.time_of_day={typed(other.name)} if it does, as 09:30, 930 or the hour 9, and else "
                "env.columns.time_of_day=false."
            )


def refuse_stray_dates(role: str, numbers: Column, unused: Iterable[Column]) -> None:
    """Small numbers beside a column of dates may be times of day, or no points in time at all."""
    for other in unused:
        if name_key(other.name) not in _DATE_NAMES or not numbers.only(_SMALL_NUMBER):
            continue
        if has_dates(other, Spelling()) and not has_dates(numbers, Spelling()):
            cure = f"env.columns.{role}={typed(other.name)}"
            if other.only(_BARE_DATE):
                cure += f" env.columns.time_of_day={typed(numbers.name)} if they are times of day, as 930 or the hour 9"
            raise UserError(
                f"{numbers.path}: the column {numbers.name} has plain numbers, and {other.name} has dates. Set {cure}, "
                f"or env.columns.{role}={typed(numbers.name)} if the numbers count from one start."
            )


def _clock_of_numbers(times: Column) -> pd.Series:
    """Minutes or seconds since midnight if the name says so, and else HH, HHMM or HHMMSS by the longest number."""
    digits = times.cells.where(times.present(), "0").str.removesuffix(".0")
    units = {UNIT_WORDS.get(word) for word in name_words(times.name)}
    if unit := next((unit for unit in ("minutes", "seconds") if unit in units), None):
        seconds = digits.astype("int64") * int(UNIT_SECONDS[unit])
        digits = (seconds // 3600 * 10_000 + seconds // 60 % 60 * 100 + seconds % 60).astype("str").str.zfill(6)
    width = digits.str.len().max()
    if width <= len("HH"):
        return digits + ":00"
    if width <= len("HHMM"):
        return digits.str.zfill(4).str.replace("^(..)", r"\1:", regex=True)
    return digits.str.zfill(6).str.replace("^(.*)(..)(..)$", r"\1:\2:\3", regex=True)


def _with_times(dates: Column, times: Column) -> Column:
    times.refuse(dates.present() & ~times.present(), f"gives no time of day for the row's {dates.name}")
    return replace(dates, cells=(_days(dates) + " " + times.cells).where(dates.present(), ""))


def _days(dates: Column) -> pd.Series:
    return dates.cells.str.replace(f"{_MIDNIGHT}$", "", regex=True)


def _date_positions(sheet: Sheet) -> list[int]:
    return [position for name in _DATE_NAMES for position in sheet.positions(name)]


def _event(column: Column) -> str:
    """What `submit_date` and `submit_hour` have in common."""
    return re.sub("(?:date|day|at|hour|hr)$", "", name_key(column.name))
