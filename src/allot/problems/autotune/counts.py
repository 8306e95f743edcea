"""Rows that count the requests of a period, as monitoring systems export them."""

import numpy as np

from allot.data.columns import Column
from allot.data.durations import in_words
from allot.data.numbers import read_amounts
from allot.data.text import counted, name_key

COUNT_NAMES = (
    "count", "requests", "request_count", "requests_count", "num_requests", "n_requests", "number_of_requests",
    "total_requests", "arrivals", "hits", "calls", "invocations", "queries",
)  # fmt: skip
# Columns that give requests for so many seconds, whatever the length of a row's period.
RATE_SECONDS = {"rps": 1, "qps": 1, "rpm": 60, "qpm": 60} | {
    f"{noun}per{unit}": seconds
    for noun in ("req", "requests", "queries", "calls")
    for unit, seconds in {"s": 1, "sec": 1, "second": 1, "min": 60, "minute": 60, "hour": 3600, "day": 86_400}.items()
}
JITTER = 0.15  # of a period: collectors run late, and days and months differ in length
TELLING_ROWS = 10  # with fewer, counts may rise by chance


def read_counts(
    column: Column, time_column: Column, times: np.ndarray, period: float | None, decimal_comma: bool
) -> tuple[np.ndarray, float, list[str]]:
    """Each row's requests, the seconds over which they come, and notes."""
    amounts = read_amounts(column, decimal_comma)
    column.refuse(np.isnan(amounts), "gives no count. Write 0 where there was no request")
    period = period or _period_of(column, time_column, times)
    notes = [
        f"Each row counts the requests of the {in_words(period)} from its time on (env.period_seconds). "
        "They come at random moments of that period."
    ]
    if rate_seconds := RATE_SECONDS.get(name_key(column.name)):
        notes.append(f"{column.name} is taken as a rate: requests in {in_words(rate_seconds)}.")
        counts = np.diff((amounts * period / rate_seconds).cumsum().round(), prepend=0)  # fractions carry over
    else:
        column.refuse(amounts % 1 != 0, "is not a whole number of requests. For a rate, name the column rps or rpm")
        counts = amounts
    column.refuse((counts == 0) & (counts.sum() == 0), "counts no request, nor does any row. Check env.columns.count")

    starts = np.unique(times)
    if len(starts) < len(times):
        notes.append("Rows with the same time are added up.")
    if missing := int(((np.diff(starts) / period).round() - 1).clip(0).sum()):
        notes.append(f"There is no row for {counted(missing, 'period')}: taken as having no request.")
    rises = np.diff(amounts[times.argsort(kind="stable")])
    if len(times) >= TELLING_ROWS and (rises >= 0).all() and rises.any():
        notes.append(f"{column.name} never falls. If it is a running total, give the differences between its rows.")
    return counts.astype(np.int64), period, notes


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
