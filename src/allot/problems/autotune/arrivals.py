"""Requests from a table with a row for each, or with a count for each period. Sizes are optional."""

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
from allot.problems.autotune.counts import COUNT_NAMES, RATE_NAMES, WEAKER_NAMES, hint_at_counts, read_counts
from allot.problems.autotune.lengths import TRAINING_END, Lengths, lengths_for
from allot.problems.autotune.settings import AutotuneSettings
from allot.problems.autotune.state import REQUEST
from allot.shown import in_words

ROLES = {
    "time": Role(
        time_names("timestamp", "time", "arrival", "arrival_time", "submit_time", "gmt_create", "created_at"),
        time_names("datetime", "date", "minute", "hour", "period", "ts"),
        needed=True,
        dated=True,
    ),
    "size": Role(time_names("size", "exec_time", "service_time", "generated_tokens", "tokens", "duration")),
    "count": Role([*COUNT_NAMES, *RATE_NAMES], WEAKER_NAMES),
}
MOST_REQUESTS, MOST_STEPS = 20_000_000, 10_000_000


class Arrivals(NamedTuple):
    requests: np.ndarray  # REQUEST, in order, from time 0
    identity: Identity  # of the file's records, in order of time
    steps: np.ndarray  # in which each of those falls
    lengths: Lengths
    notes: list[str]


class Rows(NamedTuple):
    lines: np.ndarray
    times: np.ndarray  # seconds on the file's clock
    sizes: np.ndarray  # NaN where none is given
    counts: np.ndarray  # of requests
    period: float  # seconds over which a row's requests come; 0 where a row is one request


def read_arrivals(path: Path, settings: AutotuneSettings) -> Arrivals:
    rows, notes = _read(path, settings)
    starts = rows.times - rows.times.min()
    span = np.nextafter(starts.max() + rows.period, 0) if rows.period else starts.max()
    lengths = lengths_for(settings, span)
    steps, count = int(span // lengths.step_seconds) + 1, rows.counts.sum(dtype=float)
    if count * max(settings.load, 1) > MOST_REQUESTS or steps > MOST_STEPS:
        raise UserError(
            f"{path} makes {count * max(settings.load, 1):,.0f} requests in {steps:,} steps; the limits are "
            f"{MOST_REQUESTS:,} and {MOST_STEPS:,}. Keep a part of it, or check env.load, env.time_unit and "
            "env.step_seconds."
        )
    times, sizes = starts.repeat(rows.counts), rows.sizes.repeat(rows.counts)
    if rows.period:
        times += np.random.default_rng(1).random(len(times)) * rows.period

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
    notes.append(
        f"{counted(len(times), 'request')} over {counted(steps, 'step')}: the first 70% train and validate, and the "
        "rest test."
    )
    if chosen := [f"env.{key}={value:g}" for key, value in lengths._asdict().items() if getattr(settings, key) is None]:
        notes.append(f"Chosen to suit the file's length: {' and '.join(chosen)}.")
    episode_seconds = lengths.step_seconds * lengths.episode_steps
    if chosen and settings.start_seconds > episode_seconds / 4:
        notes.append(
            f"A worker takes env.start_seconds={settings.start_seconds:g} to start, and an episode lasts only "
            f"{in_words(episode_seconds)}. Check that this and the server's other figures suit your service."
        )
    if steps == 1:
        notes.append(
            f"The file is shorter than one step of {in_words(lengths.step_seconds)}, so there is next to nothing to "
            "decide. Check env.step_seconds and env.time_unit."
        )
    identity, moments = _identify(rows, starts)
    return Arrivals(
        requests=requests[requests["time"].argsort(kind="stable")],
        identity=identity,
        steps=(moments // lengths.step_seconds).astype(np.int64),
        lengths=lengths,
        notes=notes,
    )


def _identify(rows: Rows, starts: np.ndarray) -> tuple[Identity, np.ndarray]:
    """The file's records in order of time, and those times. A period is two records: its start and its end."""
    if not rows.period:
        order = starts.argsort(kind="stable")
        return Identity.of_events(rows.lines[order], rows.times[order], rows.sizes[order]), starts[order]
    moments = np.concatenate([starts, np.nextafter(starts + rows.period, 0)])
    order = moments.argsort(kind="stable") % len(starts)
    identity = Identity.of_events(rows.lines[order], rows.times[order], rows.sizes[order], rows.counts[order])
    return identity, np.sort(moments)


def _read(path: Path, settings: AutotuneSettings) -> tuple[Rows, list[str]]:
    table = read_table(path, ROLES, settings.columns.model_dump())
    columns, length = table.columns, len(table.lines)
    decimal_comma = uses_decimal_comma(columns.values(), settings.decimal_comma)
    times = read_arrival_times(columns["time"], settings.model_copy(update={"decimal_comma": decimal_comma}))
    columns["time"].refuse(np.isnan(times.seconds), "gives no time, and every row needs one")
    sizes = read_amounts(columns["size"], decimal_comma) if "size" in columns else np.full(length, np.nan)
    if "count" in columns:
        counts, period, count_notes = read_counts(table, times.seconds, settings, decimal_comma)
    elif settings.period_seconds:
        raise UserError(f"env.period_seconds is set, but {path} has no column of counts. Set env.columns.count=NAME.")
    else:
        counts, period, count_notes = np.ones(length), 0.0, hint_at_counts(times.seconds, table.unused())
    known = ~np.isnan(counts)
    rows = Rows(table.lines[known], times.seconds[known], sizes[known], counts[known].astype(np.int64), period)
    span = times.clock.period(rows.times.min(), rows.times.max() + period)
    notes = [*table.notes(), f"Times are read as {times.clock.written_as}, and span {span}.", *times.notes()]
    return rows, [*notes, *count_notes]
