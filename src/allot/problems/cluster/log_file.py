"""A cluster's log, from sacct, SWF or CSV, as the jobs that a queue can replay on one pool."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from allot.data.batch_csv import read_batch_csv
from allot.data.batch_jobs import BatchJobs
from allot.data.job_logs import sift
from allot.data.labels import mixed_pools, rows_not_wanted
from allot.data.sacct import read_sacct
from allot.data.sacct_rows import COMMAND, layout_of_fields, layout_of_header
from allot.data.seen import Identity
from allot.data.swf import is_swf, read_swf
from allot.data.tables import MAX_MEGABYTES, first_lines
from allot.data.text import counted, open_text
from allot.data.times import Spelling
from allot.errors import UserError
from allot.problems.cluster.log_settings import LogSettings

UNIT_NOUNS = {"gpus": "GPU", "processors": "processor"}
_LINES_THAT_SHOW_THE_FORMAT = 1_000
_SACCT_FOR_THE_EYE = re.compile(r"-{3,}(?: -{3,})+\s*")
_SACCT_RECORD = re.compile(r"[0-9].*[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:")


@dataclass(frozen=True)
class QueueLog:
    """The usable jobs, by submit time and then by row. Times are in seconds."""

    ids: pd.Series
    submit: np.ndarray  # from the first job
    run: np.ndarray
    estimate: np.ndarray  # the time limit, or the run time where that is longer or there is no limit
    size: np.ndarray
    capacity: int
    unit: str  # "GPUs" or "processors"
    origin: float  # the first job's submit time on the log's own clock
    has_dates: bool  # whether that clock counts from 1970
    identity: Identity
    notes: list[str]


def read_log(path: Path, settings: LogSettings, trained_capacity: int | None = None) -> QueueLog:
    """`trained_capacity` is that of a stored policy. It counts if neither the settings nor the log give one."""
    jobs = _read_any_format(path, settings)
    not_wanted = rows_not_wanted(path, jobs, settings.where or {})
    wanted = ~np.any([np.zeros(len(jobs.ids), dtype=bool), *not_wanted.values(), *jobs.not_jobs.values()], axis=0)
    unit = _unit(path, jobs, wanted, settings.unit)
    noun, size = UNIT_NOUNS[unit], np.ceil(jobs.sizes[unit])
    reasons = {
        **jobs.not_jobs,
        **not_wanted,
        "never started": jobs.never_started,
        "no submit time": np.isnan(jobs.submit.seconds),
        "no end or run time": np.isnan(jobs.run),
        "a run time of zero": jobs.run < 1e-6,
        f"no {noun}s": ~(size > 0),
    }
    capacity = settings.capacity or jobs.stated_processors or trained_capacity
    if capacity:
        reasons[f"larger than the pool (env.capacity={capacity})"] = size > capacity
    kept, account = sift(reasons, jobs.lines, jobs.run * size, noun)
    if not kept.any():
        raise UserError(f"{path} has no job that can be used. {' '.join(account[1:])}")
    pools = mixed_pools(jobs, kept, settings.where or {})
    if not capacity:
        raise UserError(" ".join([_ask_for_capacity(path, jobs, kept, size, noun), *pools]))

    rows = np.flatnonzero(kept)
    rows = rows[np.argsort(jobs.submit.seconds[rows], kind="stable")]
    submit, run, limit = jobs.submit.seconds[rows], jobs.run[rows], jobs.limit[rows]
    notes = [
        *_missing_limits(limit),
        _contents(jobs),
        f"The pool is {counted(capacity, noun)}"
        + (", as the log's header says" if jobs.stated_processors and not settings.capacity else "")
        + " (env.capacity, env.unit).",
        *pools,
        *account,
        *jobs.notes,
    ]
    adjusted = {
        "The run time is over the limit for {}, so the estimate is raised to it.": (limit > 0) & (run > limit),
        f"Sizes are rounded up to whole {noun}s for {{}}.": size[rows] > jobs.sizes[unit][rows],
    }
    notes += [note.format(counted(int(which.sum()), "job")) for note, which in adjusted.items() if which.any()]
    return QueueLog(
        ids=jobs.ids.iloc[rows].reset_index(drop=True),
        submit=np.round(submit - submit[0], 6),  # dates as floats are good to a microsecond
        run=run,
        estimate=np.fmax(limit, run),
        size=size[rows].astype(np.int64),
        capacity=capacity,
        unit=f"{noun}s",
        origin=float(submit[0]),
        has_dates=jobs.submit.written_as == "dates",
        identity=Identity.of_events(jobs.lines[rows], submit, run),
        notes=notes,
    )


def _read_any_format(path: Path, settings: LogSettings) -> BatchJobs:
    with open_text(path, MAX_MEGABYTES) as stream:
        head = first_lines(path, stream, _LINES_THAT_SHOW_THE_FORMAT)
    chosen, labels = settings.columns.model_dump(), list(settings.where or {})
    spelling = Spelling(settings.time_unit, settings.day_first, settings.decimal_comma)
    other_unit = {"time_unit": settings.time_unit != "seconds"}
    if any(_SACCT_FOR_THE_EYE.fullmatch(line) for line in head[:5]) and any("JobID" in line for line in head[:5]):
        raise UserError(f"{path} is sacct's table for the eye, which cuts long values short. Use: {COMMAND}")
    layout = (
        layout_of_fields(path, head, settings.fields, settings.separator or "|")
        if settings.fields
        else layout_of_header(head, settings.separator)
    )
    if layout:
        _refuse_settings(path, "sacct's output", other_unit)
        return read_sacct(path, layout, chosen, spelling, labels, settings.unit)
    if is_swf(head) or path.name.lower().endswith((".swf", ".swf.gz")):
        named = {f"columns.{role}": name is not None for role, name in chosen.items()}
        _refuse_settings(path, "SWF", {**other_unit, **named, "separator": bool(settings.separator)})
        return read_swf(path, labels)
    if settings.separator or (head and _SACCT_RECORD.match(head[0])):
        raise UserError(
            f"{path} has no header of sacct's. If it is sacct's output, name its fields, as in "
            "'env.fields=[JobID,Submit,Elapsed,Timelimit,AllocTRES]', and set env.separator unless that is |. "
            "CSV needs a header, and no env.separator."
        )
    return read_batch_csv(path, chosen, spelling, labels, settings.unit)


def _refuse_settings(path: Path, format_name: str, is_set: Mapping[str, bool]) -> None:
    if key := next((key for key in is_set if is_set[key]), None):
        raise UserError(f"env.{key} does not apply to {path}, since {format_name} settles that. Leave it out.")


def _unit(path: Path, jobs: BatchJobs, wanted: np.ndarray, chosen: str) -> str:
    if chosen == "auto":
        asks_for_gpus = "gpus" in jobs.sizes and (jobs.sizes["gpus"][wanted] > 0).any()
        return "gpus" if asks_for_gpus or "processors" not in jobs.sizes else "processors"
    if chosen not in jobs.sizes:
        raise UserError(
            f"env.unit={chosen}, but {path} counts only {UNIT_NOUNS[next(iter(jobs.sizes))]}s. Leave env.unit out, "
            "or name the column with env.columns.size (sacct gives GPUs in AllocTRES)."
        )
    return chosen


def _contents(jobs: BatchJobs) -> str:
    is_job = ~np.any([np.zeros(len(jobs.ids), dtype=bool), *jobs.not_jobs.values()], axis=0)
    total = f"The log has {counted(int(is_job.sum()), 'job')}"
    if "gpus" not in jobs.sizes:
        return f"{total}."
    asking = jobs.sizes["gpus"][is_job] > 0
    return f"{total}, {'all' if asking.all() else f'{asking.sum():,}'} of them asking for GPUs."


def _missing_limits(limit: np.ndarray) -> list[str]:
    missing = ~(limit > 0)
    if not missing.any():
        return []
    which = f"any of its {counted(len(limit), 'job')}" if missing.all() else f"{missing.sum():,} of {len(limit):,} jobs"
    return [
        f"The log gives no time limit for {which}, so the true run time stands in as the estimate. No real "
        "scheduler knows it: this flatters the policy, backfilling and every rule that uses estimates."
    ]


def _ask_for_capacity(path: Path, jobs: BatchJobs, kept: np.ndarray, size: np.ndarray, noun: str) -> str:
    start, size = jobs.start[kept], size[kept]
    if np.isnan(start).any():
        start, peak_is = jobs.submit.seconds[kept], "Had no job waited, its peak use would be"
    else:
        peak_is = "Its peak use is"
    moments, changes = np.concatenate([start + jobs.run[kept], start]), np.concatenate([-size, size])
    peak = changes[np.argsort(moments, kind="stable")].cumsum().max()  # at one moment, ends go before starts
    return (
        f"{path} does not say how many {noun}s the pool has. Set env.capacity. "
        f"{peak_is} {counted(int(peak), noun)}, and its largest job takes {size.max():,.0f}."
    )
