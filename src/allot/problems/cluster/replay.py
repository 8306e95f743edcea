"""The jobs of a cluster's log as a queue that can be replayed on one pool."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from allot.data.clock import plain_numbers
from allot.data.job_logs import read_jobs
from allot.data.job_table import GPUS, PROCESSORS, SIZE, TIME_LIMIT
from allot.data.jobs import Jobs, select
from allot.data.labels import mixed_pools
from allot.data.tables import Role
from allot.data.text import counted, shortened
from allot.errors import UserError
from allot.problems.cluster.settings import ClusterSettings
from allot.problems.cluster.state import LOG_ROW
from allot.problems.protocols import Row

UNIT_NOUNS = {"gpus": "GPU", "processors": "processor"}
_SIZE_ROLES = {"gpus": GPUS._replace(setting="size"), "processors": PROCESSORS._replace(setting="size"), "size": SIZE}
_GPU_PARTITION = "(?i:.*(?:gpu|dgx|[ahpv]100|h200).*)"


class Replay(NamedTuple):
    jobs: Jobs  # those that are usable, in order of arrival
    rows: np.ndarray  # LOG_ROW: the same jobs, in seconds from the first
    capacity: int
    unit: str  # "GPUs" or "processors"
    notes: list[str]

    @property
    def origin(self) -> float:
        """What the clock on the wall showed at the first arrival, which sets the hour of the day."""
        return float(self.jobs.clock.wall(self.jobs.submit[:1])[0])

    def plan(self, start: np.ndarray) -> Iterator[Row]:
        """Each job's id, submit, start, wait and size. Times are on the log's own clock, and waits in seconds."""
        submit, first = self.rows["submit"], self.jobs.submit[0]
        times = (self.jobs.clock.write(first + seconds) for seconds in (submit, start))
        waits, sizes = plain_numbers(start - submit), self.rows["size"].tolist()
        return zip(self.jobs.ids.tolist(), *times, waits, sizes, strict=True)


def read_log(path: Path, settings: ClusterSettings) -> Replay:
    jobs = _with_sizes(path, settings)
    unit = _unit(jobs, settings)
    noun, size = UNIT_NOUNS[unit], np.ceil(jobs.sizes[unit])
    reasons = {f"no {noun}s": ~(size > 0)}
    # The pool that a stored policy was trained on counts if neither the settings nor the log give one.
    capacity = int(settings.capacity or jobs.stated_processors or settings.inherited.figures.get("capacity") or 0)
    if capacity:
        reasons[f"larger than the pool (env.capacity={capacity})"] = size > capacity
    order, account = select(jobs, reasons, size, noun)
    contents, jobs, size = _contents(jobs), jobs.take(order), size[order]
    pools = mixed_pools(jobs, settings.where or {})
    if not capacity:
        raise UserError(" ".join([_ask_for_capacity(jobs, size, noun), *pools]))

    rows = np.zeros(len(order), LOG_ROW)
    rows["submit"] = np.round(jobs.submit - jobs.submit[0], 6)  # dates as floats are good to a microsecond
    rows["run"] = jobs.run
    rows["estimate"] = np.fmax(jobs.limit, jobs.run)
    rows["size"] = size
    by_header = ", as the log's header says" if jobs.stated_processors and not settings.capacity else ""
    adjusted = {
        "The run time is over the limit for {}, so the estimate is raised to it.": (jobs.limit > 0)
        & (jobs.run > jobs.limit),
        f"Sizes are rounded up to whole {noun}s for {{}}.": size > jobs.sizes[unit],
    }
    notes = [
        *_missing_limits(jobs.limit),
        contents,
        f"The pool is {counted(capacity, noun)}{by_header} (env.capacity, env.unit).",
        *pools,
        *account,
        *jobs.notes,
        *(note.format(counted(int(which.sum()), "job")) for note, which in adjusted.items() if which.any()),
    ]
    return Replay(jobs, rows, capacity, f"{noun}s", notes)


def _with_sizes(path: Path, settings: ClusterSettings) -> Jobs:
    """The log's jobs, with sizes under "gpus" or "processors"."""
    chosen = settings.columns.size
    size_roles = _SIZE_ROLES if chosen is None else {"size": Role([])}
    jobs = read_jobs(path, settings, {**size_roles, "time_limit": TIME_LIMIT})
    if chosen == "":
        note = "Every job is taken to have size 1 (env.columns.size=false)."
        jobs = replace(jobs, sizes={"size": np.ones(len(jobs.lines))}, notes=[*jobs.notes, note])
    if not jobs.sizes:
        raise UserError(
            f"{path} has no size column (usually gpus or processors). {jobs.listed_columns} Name it with "
            "env.columns.size=NAME; env.columns.size=false gives every job size 1."
        )
    if "size" not in jobs.sizes:
        return jobs
    by_name = "gpus" if "gpu" in (chosen or "").lower() else "processors"
    return replace(jobs, sizes={by_name if settings.unit == "auto" else settings.unit: jobs.sizes["size"]})


def _unit(jobs: Jobs, settings: ClusterSettings) -> str:
    if settings.unit != "auto":
        if settings.unit not in jobs.sizes:
            raise UserError(
                f"env.unit={settings.unit}, but {jobs.path} counts only {UNIT_NOUNS[next(iter(jobs.sizes))]}s. Leave "
                "env.unit out, or name the column with env.columns.size (sacct gives GPUs in AllocTRES)."
            )
        return settings.unit
    asks_for_gpus = jobs.sizes.get("gpus", np.zeros(len(jobs.lines))) > 0
    if asks_for_gpus[jobs.usable()].any() or "processors" not in jobs.sizes:
        return "gpus"
    if "partition" in jobs.labels and not asks_for_gpus.any() and settings.columns.size is None:
        partitions = jobs.labels["partition"][jobs.usable()].drop_duplicates()
        if len(with_gpus := partitions[partitions.str.fullmatch(_GPU_PARTITION)]):
            raise UserError(
                f"{jobs.path} has jobs in the partition {shortened(with_gpus.iloc[0])}, but counts no GPUs. Slurm "
                "records them in AllocTRES only if AccountingStorageTRES in slurm.conf lists gres/gpu. To make a "
                "pool of processors instead, set env.unit=processors."
            )
    return "processors"


def _contents(jobs: Jobs) -> str:
    is_job = ~jobs.repeats()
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


def _ask_for_capacity(jobs: Jobs, size: np.ndarray, noun: str) -> str:
    if np.isnan(jobs.start).any():
        start, peak_is = jobs.submit, "Had no job waited, its peak use would be"
    else:
        start, peak_is = jobs.start, "Its peak use is"
    moments, changes = np.concatenate([start + jobs.run, start]), np.concatenate([-size, size])
    peak = changes[np.argsort(moments, kind="stable")].cumsum().max()  # at one moment, ends go before starts
    return (
        f"{jobs.path} does not say how many {noun}s the pool has. Set env.capacity. "
        f"{peak_is} {counted(int(peak), noun)}, and its largest job takes {size.max():,.0f}."
    )
