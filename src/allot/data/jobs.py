"""The one table of jobs: what a log says about each, whichever format it came in."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from allot.data.clock import Clock
from allot.data.columns import Column
from allot.data.durations import DAY
from allot.data.seen import Identity
from allot.data.settings import Spelling
from allot.data.text import counted
from allot.errors import UserError
from allot.shown import in_words

LONG_RUN = 7 * DAY  # a shorter run may well outlast a short log
_IMPOSSIBLE_RUN = 366 * DAY  # unless the log is as long
# Reasons for which a row is no job of its own.
LATER_PIECE = "joined to an earlier piece of its job"
SUMMED_UP = "a piece of a job that has a line of its own"
SUPERSEDED = "listed again further down"


@dataclass(frozen=True)
class Jobs:
    """Each array has an entry for each job. Times are in seconds, and NaN is no value."""

    path: Path
    ids: pd.Series
    lines: np.ndarray
    submit: np.ndarray  # when the job joined the queue: its submission, or later if it was held
    start: np.ndarray  # as logged
    run: np.ndarray
    limit: np.ndarray
    sizes: dict[str, np.ndarray]  # under "gpus" and "processors", or "size" if the log does not say of what
    labels: dict[str, pd.Series]  # "user", "account", "partition" and "cluster", as far as the log has them
    clock: Clock  # of `submit` and `start`
    left_out: dict[str, np.ndarray]  # by reason, rows that the log itself or `env.where` rules out
    notes: list[str]
    columns: dict[str, Column] = field(default_factory=dict)  # as text, for the roles that a problem reads itself
    spelling: Spelling = field(default_factory=Spelling)  # with the decimal mark settled
    listed_columns: str = ""  # a sentence, for messages
    stated_processors: int | None = None

    def take(self, rows: np.ndarray) -> Self:
        """These rows, in this order. The columns of text stay behind."""

        def taken(value: Any) -> Any:
            if isinstance(value, dict):
                return {name: taken(each) for name, each in value.items()}
            if isinstance(value, pd.Series):
                return value.take(rows).reset_index(drop=True)
            return value[rows] if isinstance(value, np.ndarray) else value

        changes = {each.name: taken(getattr(self, each.name)) for each in fields(self)}
        return replace(replace(self, **changes), columns={})

    def leaving_out(self, reasons: Mapping[str, np.ndarray]) -> Self:
        """The jobs with more reasons, which go before those that they have."""
        return replace(self, left_out={**reasons, **self.left_out})

    def reasons(self) -> dict[str, np.ndarray]:
        """By reason, the rows that no problem can use."""
        return self.left_out | {
            "no submit time": np.isnan(self.submit),
            "no end or run time": np.isnan(self.run),
            "a run time of zero": self.run < 1e-6,
        }

    def usable(self) -> np.ndarray:
        return ~self._any_of(self.reasons())

    def span(self) -> float:
        submit = self.submit[self.usable()]
        return float(np.ptp(submit)) if len(submit) else 0.0

    def impossible_runs(self) -> np.ndarray:
        """A wrong unit gives these, and so does a placeholder such as 2147483647."""
        return self.run > max(self.span(), _IMPOSSIBLE_RUN)

    def without_impossible_runs(self) -> Self:
        """For a log that a program wrote, where the unit is not in doubt."""
        impossible = self.impossible_runs()
        left_out = self.left_out | {"a run time of over a year, and longer than the log": impossible}
        return replace(self, run=np.where(impossible, np.nan, self.run), left_out=left_out)

    def repeats(self) -> np.ndarray:
        return self._any_of((LATER_PIECE, SUMMED_UP, SUPERSEDED))

    def identity(self) -> Identity:
        return Identity.of_events(self.lines, self.submit, self.run)

    def _any_of(self, reasons: Collection[str]) -> np.ndarray:
        rows = [applies for reason, applies in self.reasons().items() if reason in reasons]
        return np.any([np.zeros(len(self.lines), dtype=bool), *rows], axis=0)


def select(jobs: Jobs, reasons: Mapping[str, np.ndarray], size: np.ndarray, noun: str) -> tuple[np.ndarray, list[str]]:
    """The rows that no reason applies to, in order of arrival, and an account of all rows in `noun` hours."""
    hours = np.nan_to_num(jobs.run * size) / 3600
    total_hours = hours.sum() or 1.0

    def account(rows: np.ndarray) -> str:
        share = hours[rows].sum()
        return (
            f"{counted(int(rows.sum()), 'row')} ({rows.mean():.1%}), "
            f"{share:,.{0 if share >= 100 else 2}f} {noun} hours ({share / total_hours:.1%})"
        )

    kept = np.ones(len(jobs.lines), dtype=bool)
    left_out = []
    for reason, applies in {**jobs.reasons(), **reasons}.items():
        if (rows := kept & applies).any():
            left_out.append(f"Left out, {reason}: {account(rows)}; first on line {jobs.lines[rows.argmax()]}.")
            kept &= ~rows
    if not kept.any():
        raise UserError(f"{jobs.path} has no job that can be used. {' '.join(left_out)}")
    rows = np.flatnonzero(kept)
    rows = rows[np.argsort(jobs.submit[rows], kind="stable")]
    return rows, [f"Used: {account(kept)}.", *left_out, *_period(jobs, rows)]


def _period(jobs: Jobs, rows: np.ndarray) -> list[str]:
    """In words, so that a wrong unit or date format is seen."""
    first, last, run = jobs.submit[rows[0]], jobs.submit[rows[-1]], jobs.run[rows]
    notes = [
        f"Arrivals span {jobs.clock.period(first, last)}. The median run time is {in_words(np.median(run))}, "
        f"and the longest {in_words(run.max())}."
    ]
    if (too_long := run > max(last - first, LONG_RUN)).any():
        notes.append(
            f"Warning: the run time is longer than the whole log for {counted(int(too_long.sum()), 'job')}, first on "
            f"line {jobs.lines[rows[too_long]].min()}. Check the unit of run times (env.time_unit)."
        )
    return notes


def join_pieces(jobs: Jobs, job_of_row: np.ndarray) -> Jobs:
    """Rows with the same number of 0 or more are pieces of one job. The first gets all the run time."""
    pieces = np.flatnonzero(job_of_row >= 0)
    _, firsts, job = np.unique(job_of_row[pieces], return_index=True, return_inverse=True)
    heads = pieces[firsts]
    run, sizes = jobs.run.copy(), {unit: size.copy() for unit, size in jobs.sizes.items()}
    run[pieces] = 0
    run[heads] = np.bincount(job, jobs.run[pieces])
    for size in sizes.values():
        np.fmax.at(size, heads[job], size[pieces])
    is_later_piece = job_of_row >= 0
    is_later_piece[heads] = False
    return replace(jobs, run=run, sizes=sizes).leaving_out({LATER_PIECE: is_later_piece})


def named_after_lines(lines: np.ndarray) -> pd.Series:
    return "line-" + pd.Series(lines).astype("str")


def with_distinct_ids(jobs: Jobs) -> Jobs:
    """The second job with the id 7 becomes 7#2."""
    ids = jobs.ids[~jobs.repeats()]
    if len(ids.unique()) == len(ids):
        return jobs
    again = ids[ids.duplicated()]
    numbered = again + "#" + (again.groupby(again).cumcount() + 2).astype("str")
    note = f"Ids come again in {counted(len(again), 'row')}, as for requeued jobs. Each run is a job, named like 7#2."
    return replace(jobs, ids=numbered.reindex(jobs.ids.index).fillna(jobs.ids), notes=[*jobs.notes, note])
