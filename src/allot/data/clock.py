"""The clock on which a file gives its times, so that plans and notes can give theirs on the same one."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from allot.data.durations import UNIT_SECONDS
from allot.shown import in_words

DATES = "dates"


@dataclass(frozen=True)
class Clock:
    """Times on a clock are seconds: since 1970 in UTC for dates, and else since the zero of the file's numbers."""

    written_as: str  # DATES, or the unit of plain numbers
    zero: float | None = None  # the Unix time at which the clock shows 0, if that is known
    zone: str | None = None
    offsets: pd.Series | None = None  # those that the dates state, by their time in ascending order
    unit_is_inferred: bool = False  # from the size of the numbers, with no name or setting to say so

    @property
    def has_dates(self) -> bool:
        return self.written_as == DATES

    @property
    def is_local(self) -> bool:
        """Whether these are dates in a zone that nobody has named."""
        return self.has_dates and self.zone is None and self.offsets is None

    def wall(self, seconds: np.ndarray) -> np.ndarray:
        """Seconds from 1970 to what a clock on the wall showed, which give the hour and the day of the week."""
        unix = seconds + (self.zero or 0.0)
        return unix + self._offsets_at(unix)

    def write(self, seconds: np.ndarray) -> list[Any]:
        """The times as the file would have them: numbers in its unit, or ISO dates in its zone."""
        if not self.has_dates:
            return plain_numbers(seconds / UNIT_SECONDS[self.written_as], 3 if self.written_as == "seconds" else 8)
        dates = np.datetime_as_string(self.wall(seconds).round().astype("datetime64[s]")).tolist()
        if self.offsets is None:
            return dates
        minutes = (self._offsets_at(seconds) / 60).round().astype(int).tolist()
        return [
            f"{date}{'-' if ahead < 0 else '+'}{abs(ahead) // 60:02}:{abs(ahead) % 60:02}"
            for date, ahead in zip(dates, minutes, strict=True)
        ]

    def period(self, first: float, last: float) -> str:
        """As in `3.1 days, from 30 January 2024 09:05 to 2 February 2024 12:15`."""
        if self.zero is None:
            return in_words(last - first)
        start, end = self.wall(np.array([first, last])).astype("datetime64[s]").tolist()
        zone = self.zone or ("" if self.has_dates else "UTC")
        dates = f"from {start.day} {start:%B %Y %H:%M} to {end.day} {end:%B %Y %H:%M}"
        return f"{in_words(last - first)}, {dates}" + (f" ({zone})" if zone else "")

    def _offsets_at(self, unix: np.ndarray) -> np.ndarray:
        if self.zone and self.zero is not None:
            utc = pd.DatetimeIndex(unix.astype("datetime64[s]"))
            return (utc.tz_localize("UTC").tz_convert(self.zone).tz_localize(None) - utc).total_seconds().to_numpy()
        if self.offsets is not None:
            latest = self.offsets.index.searchsorted(unix, side="right") - 1
            return self.offsets.to_numpy()[latest.clip(0)]
        return np.zeros(len(unix))


def plain_numbers(numbers: np.ndarray, decimals: int = 3) -> list[float]:
    """Whole numbers if all of them are whole."""
    numbers = numbers.round(decimals)
    return (numbers if (numbers % 1).any() else numbers.astype(np.int64)).tolist()
