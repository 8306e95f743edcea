"""Rows that count the requests of a period, as monitoring systems export them."""

import re

import numpy as np

from allot.data.columns import Column
from allot.data.durations import UNIT_SECONDS, UNIT_WORDS
from allot.data.numbers import read_amounts
from allot.data.tables import TextTable
from allot.data.text import counted, name_words
from allot.problems.autotune.settings import AutotuneSettings
from allot.shown import in_words

COUNT_NAMES = (
    "count", "requests", "request_count", "requests_count", "num_requests", "n_requests", "number_of_requests",
    "total_requests", "arrivals", "hits", "calls", "invocations", "queries",
)  # fmt: skip
# A rate gives the requests of so many seconds, whatever the length of a row's period.
RATE_SECONDS = {"rps": 1, "qps": 1, "tps": 1, "rpm": 60, "qpm": 60, "tpm": 60}
RATE_NAMES = ["rps", "qps", "rpm", "qpm"] + [
    f"{noun}_per_{unit}"
    for noun in ("req", "requests", "queries", "calls")
    for unit in ("s", "sec", "second", "min", "minute", "hour", "day")
]
WEAKER_NAMES = ("requests/s", "requests/sec", "requests/min", "requests_total", "http_requests_total")
JITTER = 0.15  # of a period: collectors run late, and days and months differ in length
_RATE_WORDS = {"rate", "irate", "throughput", "per", "frequency", "freq", "hz"}
_MULTIPLES = {"k", "thousand", "thousands", "million", "millions", "000", "000s", "1000s", "x1000"}
_PER_TIME = re.compile(r"(?:/|(?<![a-z])per|(?<=[sq])per)[\W_]*([0-9]*)[\W_]*([a-z]+)")  # but not in helpers
_TELLING_RISES = 3  # with fewer, counts may well rise by chance
_RISES_A_RESTART = 20  # a counter falls when its server restarts


def read_counts(
    table: TextTable, times: np.ndarray, settings: AutotuneSettings, decimal_comma: bool
) -> tuple[np.ndarray, float, list[str]]:
    """Each row's requests, or NaN if it starts no period; the seconds over which they come; and notes."""
    column = table.columns["count"]
    amounts = read_amounts(column, decimal_comma)
    if _MULTIPLES.intersection(name_words(column.name)):
        column.refuse(
            column.present(), "seems to count in thousands or millions. Multiply it out, and rename the column"
        )
    column.refuse(np.isnan(amounts), "gives no count. Write 0 where there was no request")
    period = settings.period_seconds or _period_of(column, table.columns["time"], times)
    notes = [
        f"Each row counts the requests of the {in_words(period)} from its time on (env.period_seconds). "
        "They come at random moments of that period."
    ]
    starts, start_of_row = np.unique(times, return_inverse=True)
    sums = np.bincount(start_of_row, amounts)
    if len(starts) < len(times):
        _refuse_series_of_totals(table, amounts, start_of_row, sums)
        notes.append("Rows with the same time are added up.")
    periods_missing = ((np.diff(starts) / period).round() - 1).clip(0)
    if periods_missing.any():
        notes.append(
            f"There is no row for {counted(int(periods_missing.sum()), 'period')}: taken as having no request."
        )

    if rate_seconds := _rate_seconds(column, settings.count_kind):
        notes.append(f"{column.name} is taken as a rate: requests in {in_words(rate_seconds)}.")
        counts = np.diff((amounts * period / rate_seconds).cumsum().round(), prepend=0)  # fractions carry over
    else:
        column.refuse(
            amounts % 1 != 0,
            "is not a whole number of requests. For a rate, set env.count_kind=per_second or per_minute",
        )
        counts = amounts
        if settings.count_kind is None and _keeps_rising(sums):
            column.refuse(
                start_of_row == len(starts) - 1,
                "ends a column that keeps rising, as a running total does. Set env.count_kind=running_total, or "
                "env.count_kind=per_period if each row counts only its own period",
            )
    if settings.count_kind == "running_total":
        notes.append(f"{column.name} is taken as a running total: a period's requests are its rise to the next row.")
        breaks = np.append(False, (np.diff(sums) < 0) | (periods_missing > 0))
        column.refuse(
            breaks[start_of_row],
            "follows a fall or a gap in the running total, so the requests before it are not known. Keep the rows on "
            "one side of it",
        )
        counts = np.where(start_of_row == len(starts) - 1, np.nan, 0.0)
        counts[np.unique(times, return_index=True)[1][:-1]] = np.diff(sums)
    column.refuse(
        np.full(len(counts), np.nansum(counts) == 0), "counts no request, nor does any row. Check env.columns.count"
    )
    return counts, period, notes


def _rate_seconds(column: Column, kind: str | None) -> float | None:
    """The time that a rate counts over, from the setting or else the column's name. None for what is no rate."""
    if kind is not None:
        unit = UNIT_WORDS.get(kind.removeprefix("per_"))
        return UNIT_SECONDS[unit] if unit else None
    for number, word in _PER_TIME.findall(column.name.lower()):
        if word in UNIT_WORDS:
            return int(number or 1) * UNIT_SECONDS[UNIT_WORDS[word]]
    words = name_words(column.name)
    if short := next((word for word in words if word in RATE_SECONDS), None):
        return RATE_SECONDS[short]
    if "/" in column.name or _RATE_WORDS.intersection(words) or UNIT_WORDS.keys() & words[1:]:
        column.refuse(
            column.present(),
            "may be a rate. Say of what, with env.count_kind=per_second, per_minute or per_hour, or per_period if it "
            "counts the requests of its row's period",
        )
    return None


def _keeps_rising(sums: np.ndarray) -> bool:
    rises, falls = (np.diff(sums) > 0).sum(), (np.diff(sums) < 0).sum()
    return bool(rises >= _TELLING_RISES and falls <= rises // _RISES_A_RESTART)


def _refuse_series_of_totals(table: TextTable, amounts: np.ndarray, start_of_row: np.ndarray, sums: np.ndarray) -> None:
    """A dashboard may export the total beside its parts. It shows by its label, or by being half of every sum."""
    for name in table.unused():
        table.sheet.column(table.sheet.header.index(name)).refuse_totals()
    is_half = np.isclose(2 * amounts, sums[start_of_row], rtol=1e-3) & (amounts > 0)
    halves = np.bincount(start_of_row, is_half)[sums > 0]
    if (halves > 0).all() and (halves == 1).sum() > 1:  # two halves are just two equal rows
        table.columns["count"].refuse(
            is_half, "is the sum of the other rows of its time. Keep the rows of totals or those of their parts"
        )


def hint_at_counts(times: np.ndarray, unused_columns: list[str]) -> list[str]:
    """Single requests do not come like clockwork."""
    gaps = np.diff(np.sort(times)).round(6)
    if not unused_columns or len(gaps) < 2 or not gaps[0] or (gaps != gaps[0]).any():
        return []
    return [
        f"Each row is taken as one request, though the rows are exactly {in_words(gaps[0])} apart. "
        "If a column counts requests, name it with env.columns.count=NAME."
    ]


def _period_of(counts: Column, time_column: Column, times: np.ndarray) -> float:
    """The usual gap between neighbouring rows. Every other gap must be a multiple of it."""
    cure = (
        f"so the period that {counts.name} counts over is not known. Set env.period_seconds, or "
        "env.columns.count=false if each row is one request"
    )
    starts = np.unique(times)
    time_column.refuse(np.full(len(times), len(starts) == 1), f"is the only time, {cure}")
    gaps = np.diff(starts)
    period = round(float(np.median(gaps[gaps < 1.5 * gaps.min()])), 6)
    is_uneven = np.abs(gaps - (gaps / period).round() * period) > JITTER * period if period else gaps > 0
    time_column.refuse(np.isin(times, starts[1:][is_uneven]), f"breaks the even spacing of the times, {cure}")
    return period
