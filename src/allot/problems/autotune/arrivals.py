"""Requests from a CSV file of timestamps, with optional sizes."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from allot.data.durations import time_names
from allot.data.numbers import read_amounts, uses_decimal_comma
from allot.data.seen import Identity
from allot.data.tables import Role, read_table
from allot.data.text import counted
from allot.data.times import read_arrival_times
from allot.errors import UserError
from allot.problems.autotune.settings import AutotuneSettings
from allot.problems.autotune.state import REQUEST

ROLES = {
    "time": Role(
        time_names("timestamp", "time", "arrival", "arrival_time", "submit_time", "gmt_create", "created_at"),
        time_names("datetime", "date"),
        needed=True,
        dated=True,
    ),
    "size": Role([], time_names("size", "exec_time", "service_time", "generated_tokens", "tokens", "duration")),
}
TRAINING_END, VALIDATION_END = 0.55, 0.7  # shares of the file's time; the rest is for the test
MOST_REQUESTS, MOST_STEPS = 20_000_000, 10_000_000


class Arrivals(NamedTuple):
    requests: np.ndarray  # REQUEST, in order, from time 0
    identity: Identity  # of the file's rows, in order of time
    steps: np.ndarray  # in which each of those falls
    notes: list[str]


def read_arrivals(path: Path, settings: AutotuneSettings) -> Arrivals:
    lines, clock_times, sizes, notes = _read(path, settings)
    times = clock_times - clock_times.min()
    span = times.max()
    steps = int(span // settings.step_seconds) + 1
    if steps == 1:
        raise UserError(f"{path} spans {span:g} s, less than one step. Check env.step_seconds and env.time_unit.")
    if len(times) * settings.load > MOST_REQUESTS or steps > MOST_STEPS:
        raise UserError(
            f"{path} makes {len(times) * settings.load:,.0f} requests in {steps:,} steps; the limits are "
            f"{MOST_REQUESTS:,} and {MOST_STEPS:,}. Check env.load, env.time_unit and env.step_seconds."
        )
    early, known = times <= TRAINING_END * span, ~np.isnan(sizes)
    usual = sizes[early & known].mean() if (sizes[early & known] > 0).any() else 1.0
    if known.any():
        notes.append(
            f"A request of size {usual:,.4g}, the mean in training, takes env.item_seconds={settings.item_seconds:g}."
        )
    if not known.all():
        notes.append(f"No size is given for {counted(int((~known).sum()), 'request')}: taken as usual.")

    rng = np.random.default_rng(0)
    copies = int(settings.load) + (rng.random(len(times)) < settings.load % 1)
    requests = np.zeros(copies.sum(), REQUEST)
    moved = times.repeat(copies) + rng.uniform(-1, 1, len(requests)) * settings.spread_seconds
    requests["time"], requests["size"] = (
        (span - np.abs(span - np.abs(moved))).clip(0),
        np.where(known, sizes / usual, 1.0).repeat(copies),
    )
    if settings.load != 1 or settings.spread_seconds:
        notes.append(
            f"Each request counts {settings.load:g} times, each time moved by up to {settings.spread_seconds:g} s."
        )
    notes.append(f"{len(times):,} requests over {steps:,} steps: the first 70% train and validate, and the rest test.")
    by_time = times.argsort(kind="stable")
    return Arrivals(
        requests=requests[requests["time"].argsort(kind="stable")],
        identity=Identity.of_events(lines[by_time], clock_times[by_time], sizes[by_time]),
        steps=(times[by_time] // settings.step_seconds).astype(np.int64),
        notes=notes,
    )


def _read(path: Path, settings: AutotuneSettings) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[str]]:
    """Each request's line, time and size, and notes."""
    table = read_table(path, ROLES, settings.columns.model_dump())
    columns = table.columns
    decimal_comma = uses_decimal_comma(columns.values(), settings.decimal_comma)
    times = read_arrival_times(columns["time"], settings.model_copy(update={"decimal_comma": decimal_comma}))
    columns["time"].refuse(np.isnan(times.seconds), "gives no time, and every request needs one")
    sizes = read_amounts(columns["size"], decimal_comma) if "size" in columns else np.full(len(table.lines), np.nan)
    period = times.clock.period(times.seconds.min(), times.seconds.max())
    notes = [*table.notes(), f"Times are read as {times.clock.written_as}, and span {period}.", *times.notes()]
    return table.lines, times.seconds, sizes, notes
