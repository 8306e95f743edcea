"""Lengths of time in table cells, as seconds, and the units that columns' names give."""

import re

import numpy as np
import pandas as pd

from allot.data.columns import Column
from allot.data.numbers import looks_like_number, read_amounts
from allot.data.settings import Spelling
from allot.data.text import name_words

DAY = 86_400.0
UNIT_SECONDS = {
    "nanoseconds": 1e-9,
    "microseconds": 1e-6,
    "milliseconds": 1e-3,
    "seconds": 1.0,
    "minutes": 60.0,
    "hours": 3600.0,
    "days": DAY,
    "weeks": 7 * DAY,
}
_ABBREVIATIONS = {
    "nanoseconds": ("ns", "nanos", "nsec"),
    "microseconds": ("us", "µs", "μs", "micros", "usec"),
    "milliseconds": ("ms", "millis", "msec", "msecs"),
    "seconds": ("s", "sec", "secs"),
    "minutes": ("m", "min", "mins"),
    "hours": ("h", "hr", "hrs"),
    "days": ("d",),
    "weeks": ("wk", "wks"),
}
UNIT_WORDS = {word: unit for unit, short in _ABBREVIATIONS.items() for word in (unit, unit.removesuffix("s"), *short)}
MAX_SECONDS = 1e11  # 3,000 years: more is a wrong unit

_OTHER_UNITS = (
    "ticks", "cycles", "jiffies", "slots", "steps", "shifts", "months", "years", "yrs", "fortnights", "cs", "ds",
    "centis", "centiseconds", "decis", "deciseconds", "tenths", "hundredths",
)  # fmt: skip
# Before the end of a name these may mean something else, as in min_runtime, h_rt or second_try.
_ONLY_AT_THE_END = ("s", "m", "h", "d", "us", "ns", "cs", "ds", "min", "second", "day", "week")
_NOT_UNITS = ("epoch", "unix", "utc", "raw", "total", "actual", "requested")  # though they may stand in brackets
_CLOCK = re.compile(r"(?:(\d+)(?:-| days?,? ))?(\d+):([0-5]?\d):([0-5]?\d(?:[.,]\d+)?)")
_AMOUNT_WITH_UNIT = re.compile(r"(\d+(?:\.\d+)?) ?([a-z]+)[ ,]*")
_MAX_DURATION_CHARACTERS = 60
_NO_DURATION = (
    "is not a duration that can be read only one way. Write the whole column as numbers, or like 01:30:00, "
    "2-01:30:00 or 1h 30m"
)


def time_names(*names: str) -> list[str]:
    """The names, and each with a unit after it, as in `duration_min` or `Run time (s)`."""
    return [*names, *(f"{name}_{word}" for name in names for word in UNIT_WORDS)]


def unit_in_name(column: Column) -> str | None:
    """The unit in the name of a column of numbers. One that is not known is refused, and so are two."""
    *words, last_word = ["", *name_words(column.name)]
    words = [*(word for word in words if word not in _ONLY_AT_THE_END), last_word]
    units = sorted({UNIT_WORDS[word] for word in words if word in UNIT_WORDS})
    cure = "End the column's name with ms, s, min, h or days"
    if len(units) > 1:
        column.refuse(column.present(), f"may be in {' or '.join(units)}. {cure}, and leave no other unit in it")
    in_brackets = re.search(r"[(\[](?:in )?[^\W\d]+\.?[)\]]$", column.name)
    unknown = [word for word in words if word in _OTHER_UNITS]
    if in_brackets and last_word not in _NOT_UNITS:
        unknown.append(last_word)
    if unknown and (not units or last_word in _OTHER_UNITS):
        column.refuse(column.present(), f"is in {unknown[-1]}, which is not a known unit. {cure}")
    return units[0] if units else None


def read_durations(column: Column, spelling: Spelling) -> tuple[np.ndarray, str]:
    """Seconds, with NaN for no value; and how they are written: as `durations` (01:30:00, 1h 30m) or in a unit."""
    present = column.present()
    if present.any() and not looks_like_number(column)[present.argmax()]:
        codes, texts = pd.factorize(column.cells)
        seconds, written_as = np.array([duration_seconds(text) for text in texts.tolist()])[codes], "durations"
        unread = present & np.isnan(seconds)
        column.refuse(unread & ~looks_like_number(column), _NO_DURATION)  # these first: the numbers may be right
        column.refuse(unread, _NO_DURATION)
    else:
        written_as = unit_in_name(column) or spelling.time_unit
        seconds = read_amounts(column, bool(spelling.decimal_comma)) * UNIT_SECONDS[written_as]
    refuse_ages(column, seconds, written_as)
    return seconds, written_as


def refuse_ages(column: Column, seconds: np.ndarray, written_as: str) -> None:
    column.refuse(
        seconds > MAX_SECONDS,
        f"read as {written_as} is over 3,000 years. Set env.time_unit, or end the column's name with its unit",
    )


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
