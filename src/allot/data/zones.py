"""Time zones as cells and columns' names give them: `+01:00`, `UTC`, `CEST` or `Europe/Berlin`."""

import re
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from allot.data.columns import Column

_OFFSET = re.compile("([+-])([0-9]{1,2}?)(?::?([0-9]{2}))?(?: |$)")
# GMT counts only at the end, because Alibaba's gmt_create is local time.
_UTC_IN_NAME = re.compile(
    r"(?:(?<![A-Za-z])(?i:utc|gmt(?![ _]?[a-z]))|(?<=[a-z])U(?:tc|TC))(?![A-Za-z]) ?([+-][0-9:]+)?"
)
_USUAL_ZONES = (
    "America/New_York", "America/Chicago", "America/Denver", "America/Los_Angeles", "Europe/London", "Europe/Berlin",
    "Europe/Helsinki", "Asia/Kolkata", "Asia/Tokyo", "Australia/Sydney",
)  # fmt: skip


def offset_in_name(column: Column) -> int | None:
    """Seconds ahead of UTC, for a name such as `Submit (UTC)` or `start_utc+2`."""
    found = _UTC_IN_NAME.search(column.name)
    return _offset_seconds(found[1] or "") if found else None


def read_offsets(column: Column, zones: pd.Series, wall: np.ndarray, time_zone: str | None) -> np.ndarray | None:
    """Seconds ahead of UTC for the zone that each cell gives, or None if no cell gives one."""
    is_given = (zones != "").to_numpy(dtype=bool) & column.present()
    if not is_given.any():
        return None
    column.refuse(column.present() & ~is_given, "has no time zone, but other rows do. Give all or none of them one")
    offsets = np.zeros(len(wall))
    codes, texts = pd.factorize(zones.where(is_given, "UTC"))
    for code, text in enumerate(texts.tolist()):
        rows = codes == code
        if not text.isupper() and _is_zone(text):
            offsets[rows] = wall[rows] - in_zone(wall[rows], text, summer_time=True)
        elif _OFFSET.search(text) or text.upper() in ("Z", "UTC", "GMT"):
            offsets[rows] = _offset_seconds(text)
        else:
            offsets[rows] = _abbreviated_offset(column, rows, text.upper(), wall[rows.argmax()], time_zone)
    column.refuse(np.isnan(offsets), "is in an hour that the clocks skipped")
    return offsets


def in_zone(wall: np.ndarray, zone: str, summer_time: bool) -> np.ndarray:
    """The Unix times at which the zone's clocks showed these. `summer_time` settles the hour that comes twice."""
    shown = pd.DatetimeIndex(wall.astype("datetime64[s]"))
    local = shown.tz_localize(zone, ambiguous=np.full(len(wall), summer_time), nonexistent="NaT")
    return wall + (local.tz_convert(None) - shown).total_seconds().to_numpy()


def _abbreviated_offset(column: Column, rows: np.ndarray, short: str, when: float, time_zone: str | None) -> float:
    """CST is one thing in Chicago and another in Shanghai, so env.time_zone says which. A few, as CET, are zones."""
    for zone in (time_zone, short):
        if zone and _is_zone(zone) and short in (offsets := _abbreviations(zone, when)):
            return offsets[short]
    example = next((zone for zone in _USUAL_ZONES if short in _abbreviations(zone, when)), "Europe/Berlin")
    fault = f"which {time_zone} does not use" if time_zone else "and such short names are not unique"
    column.refuse(rows, f"gives its zone as {short}, {fault}. Name the place, as in env.time_zone={example}")
    return np.nan


def _abbreviations(zone: str, when: float) -> dict[str | None, float]:
    """The zone's short names in the year around that time, with their offsets."""
    moment = datetime.fromtimestamp(np.clip(when, 0, 2**32), UTC)
    around = [(moment + timedelta(days)).astimezone(ZoneInfo(zone)) for days in (-180, -90, 90, 180, 0)]
    return {each.tzname(): (each.utcoffset() or timedelta()).total_seconds() for each in around}


def _is_zone(name: str) -> bool:
    try:
        ZoneInfo(name)
    except KeyError, ValueError, OSError:
        return False
    return True


def _offset_seconds(zone: str) -> int:
    if not (found := _OFFSET.search(zone)):
        return 0
    sign, hours, minutes = found.groups("0")
    seconds = int(hours) * 3600 + int(minutes) * 60
    return -seconds if sign == "-" else seconds
