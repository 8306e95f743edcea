"""A cluster's job log in CSV: when each job arrived, how long it ran and what it asked for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from allot.data.numbers import read_amounts, uses_decimal_comma
from allot.data.tables import Column, Table, missing_column, read_table
from allot.data.text import counted, shortened
from allot.data.times import UNIT_WORDS, Spelling, Times, read_arrival_times, read_durations, read_instants
from allot.errors import UserError


def time_names(*names: str) -> list[str]:
    """The names, and each with a unit after it, as in `duration_min` or `Run time (s)`."""
    return [*names, *(f"{name}_{word}" for name in names for word in UNIT_WORDS)]


def _event_names(*stems: str) -> list[str]:
    endings = ("_time", "", "_at", "_date", "_timestamp", "_ts")
    return [stem + ending for stem in stems for ending in endings]


USUAL_NAMES = {
    "job_id": ["job_id", "id", "job", "job_number", "task_id", "pod_name", "job_name", "name"],
    "arrival": time_names(
        *_event_names("submit", "submitted", "submission", "arrival", "arrived", "creation", "created", "create"),
        "queued_at",
        "timestamp",
    ),
    "runtime": time_names("duration", "runtime", "elapsed", "elapsed_time", "execution_time", "exec_time"),
    "start": time_names(*_event_names("start", "started", "scheduled")),
    "end": time_names(
        *_event_names("end", "ended", "finish", "finished", "completion"), "completed_at", "deletion_time"
    ),
}
GPU_NAMES = ["num_gpus", "num_gpu", "gpus", "gpu_count", "gpu_num", "n_gpus", "number_of_gpus", "req_gpus", "gpu"]
LABEL = "where."  # starts the role of a column that sorts jobs into groups, such as their partition
_NOT_NUMBERS = ("job_id", "priority", LABEL)


@dataclass(frozen=True)
class TimedJobs:
    """Every row of the file, in the file's order. Times are in seconds, and NaN where the row has none."""

    ids: pd.Series
    arrival: Times
    runtime: np.ndarray  # NaN for a job that never started or never ended
    started: np.ndarray
    header: list[str]
    columns: dict[str, Column]  # by role, the caller's own roles too
    spelling: Spelling  # with the decimal mark settled
    notes: list[str]


@dataclass(frozen=True)
class JobLog(TimedJobs):
    gpus: np.ndarray


def read_job_log(
    path: Path, chosen_names: Mapping[str, str | None], spelling: Spelling, more_roles: Mapping[str, Sequence[str]]
) -> JobLog:
    """The jobs' times, and how many GPUs each asked for."""
    jobs = read_timed_jobs(path, chosen_names, spelling, {"gpus": GPU_NAMES, **more_roles})
    if "gpus" in jobs.columns:
        return JobLog(**vars(jobs), gpus=read_amounts(jobs.columns["gpus"], bool(jobs.spelling.decimal_comma)))
    jobs.notes.append("There is no gpus column, so every job is taken to need one GPU.")
    return JobLog(**vars(jobs), gpus=np.ones(len(jobs.ids)))


def read_timed_jobs(
    path: Path, chosen_names: Mapping[str, str | None], spelling: Spelling, more_roles: Mapping[str, Sequence[str]]
) -> TimedJobs:
    """Read the roles of `USUAL_NAMES`. Those of `more_roles` are found too, and left as text for the caller."""
    if chosen_names.get("end") and not chosen_names.get("runtime"):
        chosen_names = {**chosen_names, "runtime": ""}  # the user's choice goes before a recognised name
    table = read_table(path, {**USUAL_NAMES, **more_roles}, chosen_names, needed=["arrival"])
    columns = dict(table.columns)
    if "runtime" in columns:
        columns.pop("end", None)
    elif "start" not in columns or "end" not in columns:
        error = missing_column(path, table.header, "runtime", USUAL_NAMES["runtime"])
        raise UserError(f"{error} env.columns.start and env.columns.end together do as well.")
    if spelling.decimal_comma is None:
        numeric = [column for role, column in columns.items() if not role.startswith(_NOT_NUMBERS)]
        spelling = replace(spelling, decimal_comma=uses_decimal_comma(numeric))

    ids = _read_ids(table)
    arrival = read_arrival_times(columns["arrival"], spelling)
    runtime = _read_runtime(columns, spelling)
    started = columns["start"].present() if "start" in columns else np.ones(len(ids), dtype=bool)
    columns["arrival"].refuse(started & np.isnan(arrival.seconds), "gives no time, and every job needs its arrival")

    notes = [
        *table.notes,
        columns_note(table.header, columns),
        f"Arrivals are read as {arrival.written_as}, and {'run times' if 'runtime' in columns else 'starts and ends'} "
        f"as {runtime.written_as} (env.time_unit is the unit of plain numbers).",
    ]
    if spelling.decimal_comma:
        notes.append("Numbers are read with a decimal comma.")
    if "job_id" not in columns:
        notes.append("There is no job_id column, so jobs are named after their line.")
    runtimes = np.where(started, runtime.seconds, np.nan)
    return TimedJobs(ids, arrival, runtimes, started, table.header, columns, spelling, notes)


def columns_note(header: Sequence[str], columns: Mapping[str, Column]) -> str:
    used = {role: column.name for role, column in columns.items() if not role.startswith(LABEL)}
    known = {column.name for column in columns.values()}
    unused = shortened(", ".join(name for name in header if name and name not in known), 200)
    roles = ", ".join(f"{role}={name}" for role, name in used.items())
    return f"Columns: {roles}." + (f" Not used: {unused}." if unused else "")


def leave_out(log: JobLog, reasons: Mapping[str, np.ndarray]) -> tuple[np.ndarray, list[str]]:
    return sift(reasons, log.columns["arrival"].lines, log.runtime * log.gpus, "GPU")


def sift(
    reasons: Mapping[str, np.ndarray], lines: np.ndarray, unit_seconds: np.ndarray, unit: str
) -> tuple[np.ndarray, list[str]]:
    """Which rows none of the reasons applies to, and an account of the others, each under its first reason."""
    unit_hours = np.nan_to_num(unit_seconds) / 3600
    total_hours = unit_hours.sum() or 1.0

    def account(rows: np.ndarray) -> str:
        hours = unit_hours[rows].sum()
        return (
            f"{counted(int(rows.sum()), 'row')} ({rows.mean():.1%}), "
            f"{hours:,.{0 if hours >= 100 else 2}f} {unit} hours ({hours / total_hours:.1%})"
        )

    kept = np.ones(len(lines), dtype=bool)
    notes = []
    for reason, applies in reasons.items():
        if (rows := kept & applies).any():
            notes.append(f"Left out, {reason}: {account(rows)}; first on line {lines[rows.argmax()]}.")
            kept &= ~rows
    return kept, [f"Used: {account(kept)}.", *notes]


def _read_ids(table: Table) -> pd.Series:
    column = table.columns.get("job_id")
    if column is None:
        return "line-" + pd.Series(table.lines).astype("str")
    advice = "Give each job an id of its own, or set env.columns.job_id=false to name jobs after their line"
    column.refuse((column.cells == "").to_numpy(), f"is not an id. {advice}")
    column.refuse_totals()
    repeated = column.cells.duplicated().to_numpy()
    if repeated.any():
        original = (column.cells == column.cells.iloc[repeated.argmax()]).to_numpy().argmax()
        column.refuse(repeated, f"is already the id on line {column.lines[original]}. {advice}")
    return column.cells


def _read_runtime(columns: Mapping[str, Column], spelling: Spelling) -> Times:
    if "runtime" in columns:
        return read_durations(columns["runtime"], spelling)
    start, end = read_instants(columns["start"], spelling), read_instants(columns["end"], spelling)
    seconds = elapsed(start, end, columns["end"], columns["start"].name)
    return Times(seconds, end.written_as)


def elapsed(earlier: Times, later: Times, later_column: Column, earlier_name: str) -> np.ndarray:
    """Seconds from one column's time to another's, which must be on the same clock and not before it."""
    seconds = np.round(later.seconds - earlier.seconds, 6)  # dates as floats are good to a microsecond
    if (earlier.written_as == "dates") != (later.written_as == "dates"):
        later_column.refuse(
            ~np.isnan(seconds), f"cannot be compared with {earlier_name}. Write both as dates, or neither"
        )
    later_column.refuse(seconds < 0, f"is before the row's {earlier_name}; it must be at or after it")
    return seconds
