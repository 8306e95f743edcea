"""The jobs of a cluster's log as a queue that can be replayed on one pool, or on one for each partition."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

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

OVERLOAD = 1.1
MOST_USERS = 2_048
FEWEST_USERS, JOBS_A_GROUP = 8, 32  # with fewer users, runs of jobs are moved in their place when a log is varied
UNIT_NOUNS = {"gpus": "GPU", "processors": "processor"}
_SIZE_ROLES = {"gpus": GPUS._replace(setting="size"), "processors": PROCESSORS._replace(setting="size"), "size": SIZE}
_GPU_PARTITION = "(?i:.*(?:gpu|dgx|[ahpv]100|h200).*)"


class Replay(NamedTuple):
    jobs: Jobs  # those that are usable, in order of arrival
    rows: np.ndarray  # LOG_ROW: the same jobs, in seconds from the first
    capacities: dict[str, int]  # by partition; one pool has the name ""
    pool: str  # in words, such as "64 GPUs"
    notes: list[str]

    @property
    def origin(self) -> float:
        """What the clock on the wall showed at the first arrival, which sets the hour of the day."""
        return float(self.jobs.clock.wall(self.jobs.submit[:1])[0])

    def plan(self, played: np.ndarray) -> Iterator[Row]:
        """Each job's id, submit, start, wait and size. Times are on the log's own clock, and waits in seconds."""
        submit, first, start = self.rows["submit"], self.jobs.submit[0], played["start"][played["row"].argsort()]
        times = (self.jobs.clock.write(first + seconds) for seconds in (submit, start))
        waits, sizes = plain_numbers(start - submit), self.rows["size"].tolist()
        return zip(self.jobs.ids.tolist(), *times, waits, sizes, strict=True)


def read_log(path: Path, settings: ClusterSettings) -> Replay:
    jobs = _with_sizes(path, settings)
    # The pool that a stored policy was trained on counts if neither the settings nor the log give one.
    capacity = settings.capacity or jobs.stated_processors or settings.inherited.figures.get("capacity") or 0
    pools = _partitions(jobs, capacity, settings) if isinstance(capacity, dict) else _one_pool(jobs, capacity, settings)
    noun, size = pools.noun, np.ceil(pools.sizes)
    reasons = {"no env.capacity for its partition": pools.of_job < 0, f"no {noun}s": ~(size > 0)}
    if capacity:
        too_large = size > np.array(list(pools.capacities.values()))[pools.of_job]
        reasons[f"larger than the pool (env.capacity{'' if isinstance(capacity, dict) else f'={capacity}'})"] = (
            too_large
        )
    order, account = select(jobs, reasons, size, noun)
    contents, jobs, size = _contents(jobs), jobs.take(order), size[order]
    mixed = mixed_pools(jobs, [*(settings.where or ()), *(["partition"] if isinstance(capacity, dict) else [])])
    if not capacity:
        raise UserError(" ".join([_ask_for_capacity(jobs, size, noun), *mixed, *_offer_partitions(jobs)]))

    rows = np.zeros(len(order), LOG_ROW)
    rows["submit"] = np.round(jobs.submit - jobs.submit[0], 6)  # dates as floats are good to a microsecond
    rows["run"] = jobs.run
    rows["estimate"] = np.fmax(jobs.limit, jobs.run)
    rows["size"], rows["partition"], rows["user"] = size, pools.of_job[order], _user_numbers(jobs)
    rows["group"] = rows["user"] if rows["user"].max() >= FEWEST_USERS else np.arange(len(rows)) // JOBS_A_GROUP
    by_header = ", as the log's header says" if jobs.stated_processors and not settings.capacity else ""
    adjusted = {
        "The run time is over the limit for {}, so the estimate is raised to it.": (jobs.limit > 0)
        & (jobs.run > jobs.limit),
        f"Sizes are rounded up to whole {noun}s for {{}}.": size > pools.sizes[order],
    }
    notes = [
        *_missing_limits(jobs.limit),
        contents,
        f"The pool is {pools.in_words}{by_header} (env.capacity, env.unit).",
        *mixed,
        *([] if isinstance(capacity, dict) else _offer_partitions(jobs)),
        *account,
        *_fair_share_without_users(jobs, settings),
        *_overload(rows, pools.capacities),
        *jobs.notes,
        *(note.format(counted(int(which.sum()), "job")) for note, which in adjusted.items() if which.any()),
    ]
    return Replay(jobs, rows, pools.capacities, pools.in_words, notes)


class Pools(NamedTuple):
    capacities: dict[str, int]
    of_job: np.ndarray  # the index of each job's pool, or -1
    sizes: np.ndarray  # of each job, in the units of its pool
    noun: str  # for one unit
    in_words: str


def _one_pool(jobs: Jobs, capacity: int, settings: ClusterSettings) -> Pools:
    noun = UNIT_NOUNS[unit := _unit(jobs, settings)]
    return Pools({"": capacity}, np.zeros(len(jobs.lines), int), jobs.sizes[unit], noun, counted(capacity, noun))


def _partitions(jobs: Jobs, capacities: dict[str, int], settings: ClusterSettings) -> Pools:
    """Each may have its own unit."""
    if "partition" not in jobs.labels:
        raise UserError(f"env.capacity names partitions, but {jobs.path} has no such column. Give one number.")
    labels, of_job, sizes = jobs.labels["partition"], np.full(len(jobs.lines), -1), np.zeros(len(jobs.lines))
    if not settings.capacity and (used := {name: size for name, size in capacities.items() if (labels == name).any()}):
        capacities = used  # they are a saved policy's, and a partition may have been idle since
    nouns = {}
    for index, name in enumerate(capacities):
        if not len(rows := np.flatnonzero(labels == name)):
            known = ", ".join(map(shortened, labels.value_counts().index[:20]))
            raise UserError(f"env.capacity.{name}: {jobs.path} has no such partition. It has: {known}.")
        unit = _unit(jobs.take(rows), settings)
        of_job[rows], sizes[rows], nouns[name] = index, jobs.sizes[unit][rows], UNIT_NOUNS[unit]
    words = " and ".join(f"{counted(capacities[name], noun)} in {name}" for name, noun in nouns.items())
    kinds = set(nouns.values())
    return Pools(capacities, of_job, sizes, kinds.pop() if len(kinds) == 1 else "unit", words)


def _fair_share_without_users(jobs: Jobs, settings: ClusterSettings) -> list[str]:
    is_idle = settings.slurm_conf and settings.slurm_conf.fair_share_hours and "user" not in jobs.labels
    return ["The log names no users, so the fair share in env.slurm_conf has no effect here."] if is_idle else []


def _overload(rows: np.ndarray, capacities: dict[str, int]) -> list[str]:
    work = np.bincount(rows["partition"], rows["size"] * rows["run"], len(capacities))
    loads = work / list(capacities.values()) / max(rows["submit"][-1], rows["run"].max())
    return [
        f"The jobs{name and f' of {name}'} ask for {load:.1f} times what the pool can do while they arrive, so the "
        "queue keeps growing. Check env.capacity."
        for name, load in zip(capacities, loads, strict=True)
        if load > OVERLOAD
    ]


def _offer_partitions(jobs: Jobs) -> list[str]:
    names = [name for name in jobs.labels["partition"].unique() if name] if "partition" in jobs.labels else []
    keys = " ".join(f"env.capacity.{shortened(name)}=N" for name in names[:2])
    return [f"To replay each partition on its own pool, give each a size, as in {keys}."] if len(names) > 1 else []


def _user_numbers(jobs: Jobs) -> np.ndarray:
    """The rarest users of a very large site count as one."""
    if "user" not in jobs.labels:
        return np.zeros(len(jobs.lines), int)
    numbers = pd.factorize(jobs.labels["user"])[0]
    return (-np.bincount(numbers)).argsort(kind="stable").argsort()[numbers].clip(max=MOST_USERS - 1)


def _with_sizes(path: Path, settings: ClusterSettings) -> Jobs:
    """The log's jobs, with sizes under "gpus" or "processors"."""
    chosen = settings.columns.size
    size_roles = _SIZE_ROLES if chosen is None else {"size": Role([])}
    jobs = read_jobs(path, settings, {**size_roles, "time_limit": TIME_LIMIT}, labels=("user", "account"))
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
