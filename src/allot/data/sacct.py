"""Slurm's accounting records, as `sacct --parsable2` prints them."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from allot.data.batch_jobs import BatchJobs, finite_limits, label_roles, labels_among, numbered_repeats
from allot.data.job_logs import columns_note, elapsed
from allot.data.numbers import read_amounts
from allot.data.sacct_rows import COMMAND, Layout, read_jobs
from allot.data.tables import Column, find_columns, listed_columns
from allot.data.text import counted, name_key
from allot.data.times import Spelling, read_durations, read_instants
from allot.errors import UserError

FIELDS = {
    "job_id": ["JobID", "JobIDRaw"],
    "arrival": ["Submit"],
    "start": ["Start"],
    "end": ["End"],
    "runtime": ["ElapsedRaw", "Elapsed"],
    "time_limit": ["Timelimit", "TimelimitRaw"],
    "state": ["State"],
}
SIZE_FIELDS = {  # what was allocated goes before what was requested
    "allocated": ["AllocTRES", "AllocGRES"],
    "cpus": ["AllocCPUS", "NCPUS"],
    "requested": ["ReqTRES", "ReqGRES"],
    "requested_cpus": ["ReqCPUS"],
}
_EARLIEST_UNIX_TIME = 1e8
_UNFINISHED = "(?i:running|suspended|r|s)"
_COUNT = r"([0-9]{1,9}(?:\.[0-9]+)?)([KM]?)"  # Slurm may shorten 2048 to 2K
_MULTIPLES = {"": 1, "K": 2**10, "M": 2**20}
_CPUS = re.compile(rf"(?:^|,)cpu={_COUNT}(?=,|$)")
_GPUS = re.compile(rf"(?:^|,)(?:gres/)?gpu[=:]{_COUNT}(?=,|$)")
_TYPED_GPUS = re.compile(rf"(?:^|,)(?:gres/)?gpu:[^,=:]+[=:]{_COUNT}(?=,|$)")


def read_sacct(
    path: Path,
    layout: Layout,
    chosen_names: Mapping[str, str | None],
    spelling: Spelling,
    labels: Iterable[str],
    unit: str,
) -> BatchJobs:
    """`unit` is what a field of plain numbers chosen as the size counts: gpus, processors or auto."""
    if chosen_names.get("end") and not chosen_names.get("runtime"):
        chosen_names = {**chosen_names, "runtime": ""}
    if chosen_names.get("size") == "":
        raise UserError(f"env.columns.size=false is for CSV. {path} is sacct's output, which gives every job's size.")
    size_roles = {"size": []} if chosen_names.get("size") else SIZE_FIELDS
    positions = find_columns(path, layout.names, {**FIELDS, **size_roles, **label_roles(labels)}, chosen_names)
    named = [name for name in layout.names if name]
    for what, is_there in {
        "Submit": "arrival" in positions,
        "Elapsed, or Start and End": "runtime" in positions or {"start", "end"} <= positions.keys(),
        "AllocTRES or NCPUS": bool(size_roles.keys() & positions.keys()),
    }.items():
        if not is_there:
            raise UserError(f"{path} needs {what}. {listed_columns(named)} This gives all that is needed: {COMMAND}")
    table = read_jobs(path, layout, positions)
    columns, nothing = table.columns, np.full(len(table.lines), np.nan)
    notes = [*table.notes, f"Read as sacct's output. {columns_note(named, columns)}"]

    submit = read_instants(columns["arrival"], spelling)
    if submit.written_as != "dates":
        columns["arrival"].refuse(
            submit.seconds < _EARLIEST_UNIX_TIME,
            "is neither a date nor seconds since 1970. Use sacct's output unedited",
        )
        submit = replace(submit, written_as="dates")
    start = read_instants(columns["start"], spelling) if "start" in columns else None
    if "runtime" in columns:
        run = _seconds(columns["runtime"])
    else:
        assert start is not None
        run = elapsed(start, read_instants(columns["end"], spelling), columns["end"], columns["start"].name)
    # Elapsed also counts for a job that is still running.
    if "end" in columns:
        run = np.where(columns["end"].present(), run, np.nan)
    if "state" in columns:
        run = np.where(columns["state"].matches(_UNFINISHED), np.nan, run)

    ids = columns["job_id"].cells if "job_id" in columns else "line-" + pd.Series(table.lines).astype("str")
    starts = start.seconds if start else nothing
    superseded = _superseded(ids, submit.seconds, starts)
    notes += _id_notes(ids[~superseded])
    return BatchJobs(
        ids=ids.mask(~superseded, numbered_repeats(ids[~superseded])),
        lines=table.lines,
        submit=submit,
        start=starts,
        run=run,
        limit=_seconds(finite_limits(columns["time_limit"])) if "time_limit" in columns else nothing,
        sizes=_sizes([columns[role] for role in size_roles if role in columns], unit if "size" in columns else "auto"),
        labels=labels_among(columns),
        label_names=named,
        not_jobs={"listed again further down": superseded},
        never_started=np.isnan(starts) if start else run == 0,
        notes=notes,
    )


def _seconds(column: Column) -> np.ndarray:
    """Slurm writes [D-][HH:]MM:SS. Its raw limits are minutes, and its other raw times seconds."""
    codes, texts = pd.factorize(column.cells)
    with_hours = pd.Series(texts).str.replace(r"^([0-9]+:[0-9.]+)$", r"0:\1", regex=True)
    column = replace(column, cells=with_hours.take(codes).reset_index(drop=True))
    return read_durations(column, Spelling("minutes" if "limit" in column.name.lower() else "seconds")).seconds


def _superseded(ids: pd.Series, submit: np.ndarray, start: np.ndarray) -> np.ndarray:
    """Dumps of adjoining periods both list a job that spans their border, and the later one knows more."""
    superseded = np.zeros(len(ids), dtype=bool)
    shared = ids.duplicated(keep=False).to_numpy()
    records = pd.DataFrame({"id": ids[shared], "submit": submit[shared], "start": start[shared]})
    superseded[shared] = records.duplicated(keep="last")
    return superseded


def _id_notes(ids: pd.Series) -> list[str]:
    remarks = {
        "Ids come again in {}, as for requeued jobs. Each run counts as a job, named like 7#2.": ids.duplicated(),
        "Components of heterogeneous jobs, in {}, count as separate jobs.": ids.str.contains("+", regex=False),
        "Ranges of array tasks that never started, in {}, count once each.": ids.str.contains("[", regex=False),
    }
    return [remark.format(counted(int(rows.sum()), "row")) for remark, rows in remarks.items() if rows.any()]


def _sizes(columns: list[Column], unit: str) -> dict[str, np.ndarray]:
    """For each job and resource, the first count above zero among the columns."""
    sizes: dict[str, np.ndarray] = {}
    for column in reversed(columns):
        codes, texts = pd.factorize(column.cells)
        if name_key(column.name).endswith(("tres", "gres")):
            found = {
                "gpus": [_count(_GPUS, text) or _count(_TYPED_GPUS, text) for text in texts.tolist()],
                "processors": [_count(_CPUS, text) for text in texts.tolist()],
            }
            counts = {resource: np.array(each, dtype=float)[codes] for resource, each in found.items()}
        else:
            multiples = np.array([_MULTIPLES.get(text[-1:], 1) for text in texts.tolist()])[codes]
            amounts = read_amounts(replace(column, cells=column.cells.str.rstrip("KM")), decimal_comma=False)
            counts = {"gpus" if unit == "gpus" else "processors": np.round(amounts * multiples)}
        for resource, count in counts.items():
            sizes[resource] = np.where(count > 0, count, sizes.get(resource, 0))
    return sizes


def _count(pattern: re.Pattern[str], resources: str) -> int:
    return sum(round(float(number) * _MULTIPLES[letter]) for number, letter in pattern.findall(resources))
