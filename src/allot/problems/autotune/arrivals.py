"""Requests from a CSV file of timestamps, with optional sizes."""

from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from allot.data.job_logs import time_names
from allot.data.numbers import read_amounts, uses_decimal_comma
from allot.data.tables import read_table
from allot.data.text import counted
from allot.data.times import Spelling, read_arrival_times
from allot.errors import UserError
from allot.problems.autotune.settings import AutotuneSettings
from allot.problems.autotune.state import REQUEST, WINDOW
from allot.problems.splits import even_pieces

USUAL_NAMES = {
    "time": time_names(
        "timestamp", "time", "arrival", "arrival_time", "submit_time", "gmt_create", "created_at", "datetime", "date"
    ),
    "size": time_names("size", "exec_time", "service_time", "generated_tokens", "tokens", "duration"),
}
TRAINING_END, VALIDATION_END = 0.55, 0.7  # shares of the file's time; the rest is for the test
MOST_REQUESTS, MOST_STEPS = 20_000_000, 10_000_000
MOST_TRAINING_WINDOWS = 100_000


class Arrivals(NamedTuple):
    requests: np.ndarray  # REQUEST, in order, from time 0
    windows: np.ndarray  # WINDOW
    parts: tuple[range, range, range, range]  # rows of `windows`: training, validation, test and everything
    notes: list[str]


def read_arrivals(path: Path, settings: AutotuneSettings) -> Arrivals:
    times, sizes, notes = _read(path, settings)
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
    return Arrivals(requests[requests["time"].argsort(kind="stable")], *_windows(steps, settings), notes)


def _read(path: Path, settings: AutotuneSettings) -> tuple[np.ndarray, np.ndarray, list[str]]:
    table = read_table(path, USUAL_NAMES, settings.columns.model_dump(), needed=["time"])
    columns, decimal_comma = table.columns, settings.decimal_comma
    if decimal_comma is None:
        decimal_comma = uses_decimal_comma(list(columns.values()))
    times = read_arrival_times(columns["time"], Spelling(settings.time_unit, settings.day_first, decimal_comma))
    columns["time"].refuse(np.isnan(times.seconds), "gives no time, and every request needs one")
    sizes = read_amounts(columns["size"], decimal_comma) if "size" in columns else np.full(len(table.lines), np.nan)
    used = ", ".join(f"{role}={column.name}" for role, column in columns.items())
    return (
        times.seconds - times.seconds.min(),
        sizes,
        [*table.notes, f"Columns: {used}. Times are read as {times.written_as}."],
    )


def _windows(steps: int, settings: AutotuneSettings) -> tuple[np.ndarray, tuple[range, range, range, range]]:
    """Training episodes start anywhere in their part. The others follow one another, at equal lengths."""
    validation, test, longest = int(TRAINING_END * steps), int(VALIDATION_END * steps), settings.episode_steps
    starts = range(0, max(validation - longest // 2, min(validation, 1)), validation // MOST_TRAINING_WINDOWS + 1)
    rows = [(start, min(longest, validation - start), validation) for start in starts]
    bounds = [0, len(rows)]
    for part in (range(validation, test), range(test, steps), range(steps)):
        rows += [(start, stop - start, stop) for start, stop in zip(*even_pieces(part, longest), strict=True)]
        bounds.append(len(rows))
    windows = np.array(rows, WINDOW)
    windows["start"] *= settings.step_seconds
    windows["last"] *= settings.step_seconds
    training, validating, testing, everything = (range(*ends) for ends in pairwise(bounds))
    return windows, (training, validating, testing, everything)
