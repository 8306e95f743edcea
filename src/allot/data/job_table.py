"""Jobs from a table with a row for each, under the names that logs usually give their columns."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from allot.data.clock import Clock
from allot.data.columns import Column
from allot.data.durations import DAY, read_durations, time_names, unit_in_name
from allot.data.jobs import Jobs, named_after_lines
from allot.data.labels import read_labels
from allot.data.numbers import read_amounts, sums_the_rows_above, uses_decimal_comma
from allot.data.settings import Spelling
from allot.data.tables import Role, TextTable, missing_column
from allot.data.text import counted, format_suffix
from allot.data.times import Times, read_arrival_times, read_times
from allot.errors import UserError
from allot.shown import in_words


def _event(*stems: str, fallbacks: tuple[str, ...] = (), needed: bool = False) -> Role:
    names = [stem + ending for stem in stems for ending in ("_time", "", "_at", "_date", "_timestamp", "_ts")]
    return Role(time_names(*names), time_names(*fallbacks), needed=needed, dated=True)


def _count(*nouns: str, fallbacks: tuple[str, ...] = ()) -> Role:
    forms = ("{}s", "num_{}s", "num_{}", "n_{}s", "{}_count", "{}_num", "number_of_{}s", "alloc_{}s")
    requested = [f"req_{noun}s" for noun in nouns]
    return Role([form.format(noun) for noun in nouns for form in forms], [*requested, *fallbacks])


JOB_ROLES = {
    "job_id": Role(["job_id"], ["id", "job", "job_number", "task_id", "pod_name", "job_name", "name"]),
    "arrival": _event(
        *("submit", "submitted", "submission", "arrival", "arrived", "creation", "created", "create"),
        fallbacks=("queued_at", "timestamp"),
        needed=True,
    ),
    "eligible": Role(time_names("eligible_time", "eligible", "eligible_at"), dated=True),
    "runtime": Role(time_names("duration", "runtime", "elapsed", "elapsed_time", "execution_time", "exec_time")),
    "start": _event("start", "started", fallbacks=("scheduled_time", "scheduled", "scheduled_at", "scheduled_date")),
    "end": _event("end", "ended", "finish", "finished", "completion", fallbacks=("completed_at", "deletion_time")),
}
# A problem asks for those of these that it needs.
GPUS = _count("gpu", fallbacks=("gpu",))
PROCESSORS = _count("processor", "cpu", "core", "proc")
SIZE = Role(["size", "job_size"])
TIME_LIMIT = Role(
    time_names("time_limit", "requested_time", "req_time", "requested_walltime", "walltime_limit"),
    time_names("estimate", "estimated_runtime"),
)
SIZE_ROLES = ("gpus", "processors", "size")

_NOT_NUMBERS = ("job_id", "priority")
_NO_LIMIT = "(?i:unlimited|partition_limit|invalid|infinite|inf|-1)"
_NO_RUN_TIME = "(?i:invalid)"
_MOST_DAYS = 30  # that a typical job runs for
_WRONG_UNIT_RATIO = 20  # less than any two units are apart, and more than suspensions explain


def jobs_of_table(table: TextTable, spelling: Spelling) -> Jobs:
    """A table that a person may have edited, so what cannot be right is refused."""
    columns = table.columns
    if "runtime" not in columns and not ("start" in columns and "end" in columns):
        error = missing_column(table.sheet, "runtime", JOB_ROLES["runtime"])
        raise UserError(f"{error} env.columns.start and env.columns.end together do as well.")
    numeric = [column for role, column in columns.items() if role not in _NOT_NUMBERS]
    decimal_comma = uses_decimal_comma(numeric, spelling.decimal_comma)
    spelling = spelling.model_copy(update={"decimal_comma": decimal_comma})

    ids = _distinct_ids(columns["job_id"]) if "job_id" in columns else named_after_lines(table.lines)
    times = read_events(columns, spelling)
    if "start" in times:
        times["start"].since(times["arrival"])
    jobs = timed_jobs(table, ids, times, spelling)
    sizes = {role: read_amounts(columns[role], decimal_comma) for role in SIZE_ROLES if role in columns}
    _refuse_impossible(jobs, columns, sizes)
    notes = ["Numbers are read with a decimal comma."] if decimal_comma else []
    return replace(jobs, sizes=sizes, notes=jobs.notes + notes)


def read_events(columns: Mapping[str, Column], spelling: Spelling) -> dict[str, Times]:
    """The arrival, and those of eligible, start and end that there are."""
    arrival = read_arrival_times(columns["arrival"], spelling)
    later = [role for role in ("eligible", "start", "end") if role in columns]
    return {"arrival": arrival} | {role: read_times(columns[role], spelling).after(arrival) for role in later}


def timed_jobs(table: TextTable, ids: pd.Series, times: Mapping[str, Times], spelling: Spelling) -> Jobs:
    """The jobs with their times, and no sizes yet."""
    columns, arrival, nothing = table.columns, times["arrival"], np.full(len(ids), np.nan)
    notes = [f"Arrivals are read as {arrival.clock.written_as}."]
    start = times["start"].seconds if "start" in times else nothing
    never_started = np.isnan(start) & ("start" in times)

    run = limit = nothing
    if "runtime" in columns:
        run, written_as = read_lengths(columns["runtime"].emptied(_NO_RUN_TIME), arrival.clock, spelling)
        notes.append(f"Run times are read as {written_as} (env.time_unit is the unit of plain numbers).")
    if "start" in times and "end" in times:
        # An end matters, and so must be right, only where there is no run time.
        end = replace(times["end"], seconds=np.where(np.isnan(run), times["end"].seconds, np.nan))
        if "runtime" in columns:
            _refuse_wrong_unit(columns["runtime"], run, times["end"].seconds - start)
        start_to_end = end.since(times["start"])
        if "runtime" in columns and (filled := int((~np.isnan(start_to_end)).sum())):
            notes.append(f"The time from start to end stands in for a missing run time in {counted(filled, 'row')}.")
        run = np.where(np.isnan(run), start_to_end, run)
    if "time_limit" in columns:
        limit, written_as = read_lengths(columns["time_limit"].emptied(_NO_LIMIT), arrival.clock, spelling)
        notes.append(f"Time limits are read as {written_as}.")

    submit = arrival.seconds
    if "eligible" in times:
        eligible = np.where(times["eligible"].seconds > start, start, times["eligible"].seconds)
        if (held := eligible > submit).any():
            notes.append(f"Jobs arrive when they are eligible, which for {held.sum():,} is after their submission.")
        submit = np.where(held, eligible, submit)
    if "job_id" not in columns:
        notes.append("There is no job_id column, so jobs are named after their line.")
    notes += [note for each in times.values() for note in each.notes()]
    run = np.where(never_started, np.nan, run)
    left_out = {
        "never started": never_started,
        "started before its submission": start < arrival.seconds,
    }
    return Jobs(
        path=table.sheet.path,
        ids=ids,
        lines=table.lines,
        submit=submit,
        start=start,
        run=run,
        limit=limit,
        sizes={},
        labels=read_labels(table.sheet),
        clock=arrival.clock,
        left_out=left_out,
        notes=notes,
        columns=columns,
        spelling=spelling,
        listed_columns=table.sheet.listed_columns(),
    )


def read_lengths(column: Column, clock: Clock, spelling: Spelling) -> tuple[np.ndarray, str]:
    """As `read_durations`, but the unit of plain numbers is not guessed beside arrivals that had to show theirs."""
    seconds, written_as = read_durations(column, spelling)
    if clock.unit_is_inferred and written_as != "durations" and not unit_in_name(column):
        column.refuse(
            seconds > 0,
            f"may be in {clock.written_as}, like the arrivals, or in seconds. Set env.time_unit, or end the column's "
            f"name with its unit, as in {column.name}_s",
        )
    if written_as == "seconds" and not unit_in_name(column):
        column.refuse(
            _may_be_days(column, seconds),
            "may be in days, as a spreadsheet stores a length of time. Set env.time_unit=days, or end the column's "
            f"name with its unit, as in {column.name}_days or {column.name}_s",
        )
    return seconds, written_as


def _may_be_days(column: Column, numbers: np.ndarray) -> np.ndarray:
    """Small numbers with endless decimals, as 0.006944444: in a workbook, or if as days they are whole seconds."""
    is_endless = np.abs(numbers - numbers.round(5)) > 1e-9
    if not is_endless.any() or np.nanmedian(numbers) > _MOST_DAYS:
        return np.zeros(len(numbers), dtype=bool)
    are_whole_seconds = np.nanmax(np.abs(numbers * DAY - (numbers * DAY).round())) < 1e-3
    return is_endless & (are_whole_seconds or format_suffix(column.path) == ".xlsx")


def _distinct_ids(column: Column) -> pd.Series:
    advice = "Give each job an id of its own, or set env.columns.job_id=false to name jobs after their line"
    column.refuse((column.cells == "").to_numpy(), f"is not an id. {advice}")
    column.refuse_totals()
    if len(column.cells.unique()) < len(column.cells):
        repeated = column.cells.duplicated().to_numpy()
        original = (column.cells == column.cells.iloc[repeated.argmax()]).to_numpy().argmax()
        column.refuse(repeated, f"is already the id on line {column.lines[original]}. {advice}")
    return column.cells


def _refuse_wrong_unit(column: Column, run: np.ndarray, start_to_end: np.ndarray) -> None:
    comparable = (run > 0) & (start_to_end > 0) & (start_to_end % DAY != 0)  # bare dates say too little
    ratio = run[comparable] / start_to_end[comparable]
    if comparable.any() and not 1 / _WRONG_UNIT_RATIO < np.median(ratio) < _WRONG_UNIT_RATIO:
        row = comparable.argmax()
        column.refuse(
            comparable,
            f"is read as {in_words(run[row])}, but the row's start and end are {in_words(start_to_end[row])} apart. "
            "Set env.time_unit, or set env.columns.runtime or env.columns.end to false",
        )


def _refuse_impossible(jobs: Jobs, columns: Mapping[str, Column], sizes: Mapping[str, np.ndarray]) -> None:
    arrival, run = columns["arrival"], columns.get("runtime") or columns["end"]
    arrival.refuse(
        np.isnan(jobs.submit) & ~jobs.left_out["never started"], "gives no time, and every job needs its arrival"
    )
    totals = sums_the_rows_above([jobs.submit, jobs.run, *sizes.values()])
    totals[: max(len(totals) - 1, 3)] = False  # a sum of two rows, or one further up, may be chance
    run.refuse(totals, "is the sum of the rows above, as are the row's other figures. Remove the row of totals")
    run.refuse(
        jobs.impossible_runs(),
        f"makes a job run for over a year, in a log of {in_words(jobs.span())}. Set env.time_unit, or correct the row",
    )
