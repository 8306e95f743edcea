"""A job log in CSV, with the sizes and time limits that a batch queue needs."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from allot.data.batch_jobs import BatchJobs, finite_limits, label_roles, labels_among
from allot.data.job_logs import GPU_NAMES, read_timed_jobs, time_names
from allot.data.numbers import read_amounts
from allot.data.tables import missing_column
from allot.data.times import Spelling, has_dates, read_durations, read_instants
from allot.errors import UserError

SIZE_NAMES = {
    "gpus": GPU_NAMES,
    "processors": [
        name.format(noun)
        for noun in ("processor", "cpu", "core", "proc")
        for name in ("{}s", "num_{}s", "num_{}", "n_{}s", "{}_count", "{}_num", "number_of_{}s", "req_{}s", "alloc_{}s")
    ],
    "size": ["size", "job_size"],
}
LIMIT_NAMES = time_names(
    "time_limit", "requested_time", "req_time", "requested_walltime", "walltime_limit", "estimate", "estimated_runtime"
)


def read_batch_csv(
    path: Path, chosen_names: Mapping[str, str | None], spelling: Spelling, labels: Iterable[str], unit: str
) -> BatchJobs:
    """`unit` is what a column counts when its name does not say: gpus, processors or auto."""
    chosen_size = chosen_names.get("size")
    size_roles = SIZE_NAMES if chosen_size is None else {"size": []}
    log = read_timed_jobs(
        path, chosen_names, spelling, {**size_roles, "time_limit": LIMIT_NAMES, **label_roles(labels)}
    )
    columns, notes, nothing = log.columns, list(log.notes), np.full(len(log.ids), np.nan)

    if unit == "auto":
        unit = "gpus" if "gpu" in (chosen_size or "").lower() else "processors"
    roles: dict[str, str] = {role: role for role in ("gpus", "processors") if role in columns}
    if "size" in columns and not roles:
        roles[unit] = "size"
    sizes = {name: read_amounts(columns[role], bool(log.spelling.decimal_comma)) for name, role in roles.items()}
    if chosen_size == "":
        sizes[unit] = np.ones(len(log.ids))
        notes.append("Every job is taken to have size 1 (env.columns.size=false).")
    if not sizes:
        error = missing_column(path, log.header, "size", ["gpus", "processors"])
        raise UserError(f"{error} env.columns.size=false gives every job size 1.")

    start = limit = nothing
    if "start" in columns and has_dates(columns["start"]) == (log.arrival.written_as == "dates"):
        start = read_instants(columns["start"], log.spelling).seconds
    if "time_limit" in columns:
        limits = read_durations(finite_limits(columns["time_limit"]), log.spelling)
        limit = limits.seconds
        notes.append(f"Time limits are read as {limits.written_as}.")
    return BatchJobs(
        ids=log.ids,
        lines=columns["arrival"].lines,
        submit=log.arrival,
        start=start,
        run=log.runtime,
        limit=limit,
        sizes=sizes,
        labels=labels_among(columns),
        label_names=log.header,
        not_jobs={},
        never_started=~log.started,
        notes=notes,
    )
