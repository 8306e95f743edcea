"""A job log as scheduling episodes: its usable jobs in ticks, on the pool of GPUs from the settings."""

from pathlib import Path

import numpy as np

from allot.data.columns import Column
from allot.data.dates import has_dates
from allot.data.durations import time_names
from allot.data.job_logs import read_jobs
from allot.data.job_table import GPUS, read_lengths
from allot.data.jobs import Jobs, select
from allot.data.labels import mixed_pools
from allot.data.numbers import looks_like_number, read_amounts
from allot.data.tables import Role
from allot.data.text import counted
from allot.data.times import Times, may_be_day_numbers, read_times
from allot.errors import UserError
from allot.problems.scheduling.log_pressure import pressure_warnings
from allot.problems.scheduling.settings import GpuPool, WorkloadSettings
from allot.problems.scheduling.workload import GPU_ROW, JOB_ROW, PRIORITIES, WINDOW_ROW, Workload, whole_ticks

_VRAM_NAMES = ("vram_requirement", "vram", "gpu_memory", "gpu_mem")
ROLES = {
    "gpus": GPUS,
    "deadline": Role(
        time_names("deadline", "deadline_time", "deadline_date", "due", "due_time", "due_date", "due_at", "due_by"),
        dated=True,
        may_be_length=True,
    ),
    "vram": Role([name + unit for name in _VRAM_NAMES for unit in ("", "_gb", "_gib", "_mb", "_mib")]),
    "priority": Role(["priority", "prio"]),
}
MAX_TICKS = 1e15  # whole numbers stay exact as floats
_NEVER_RELATIVE_SECONDS = 1e8  # three years


def read_log(path: Path, settings: WorkloadSettings) -> Workload:
    log, gpus = read_jobs(path, settings, ROLES), _pool(settings.gpus)
    needed = log.sizes.get("gpus", np.ones(len(log.lines)))
    vram = np.full(len(log.lines), np.nan)
    if "vram" in log.columns:
        vram = read_amounts(log.columns["vram"], bool(log.spelling.decimal_comma))
    priority = _priorities(log, settings)
    allowed, deadline_notes = _seconds_allowed(log, settings.deadline_kind)

    longest_hours, largest_vram = settings.max_run_hours or np.inf, gpus["vram"].max()
    reasons = {
        "no GPU": ~(needed > 0),
        "several GPUs": needed > 1,
        f"longer than env.max_run_hours={longest_hours:g}": log.run > longest_hours * 3600,
        f"fits no GPU (env.gpus.vram_capacity={largest_vram:g}, in the log's unit)": vram > largest_vram,
    }
    rows, account = select(log, reasons, needed, "GPU")
    log, vram, priority, allowed = log.take(rows), vram[rows], priority[rows], allowed[rows]
    assumed = {
        "The log counts no GPUs, so one is taken to be needed by {}.": np.full(len(rows), "gpus" not in log.sizes),
        f"Deadline missing for {{}}: invented as arrival plus {settings.deadline_factor:g} times the run time "
        "(env.deadline_factor).": np.isnan(allowed),
        "VRAM missing for {}: any GPU is taken to fit.": np.isnan(vram),
        "Priority missing for {}: taken as medium.": priority < 0,
        "Part of a GPU was enough for {}: each gets a whole one.": needed[rows] < 1,
    }
    allowed = np.where(np.isnan(allowed), settings.deadline_factor * log.run, allowed)
    jobs = _jobs_in_ticks(np.round(log.submit - log.submit[0], 6), log.run, allowed, settings.tick_seconds, gpus)
    jobs["vram"] = np.nan_to_num(vram)
    jobs["priority"] = np.where(priority < 0, PRIORITIES.index("medium"), priority)

    episode_jobs = min(settings.episode_jobs, len(jobs))
    notes = [
        *mixed_pools(log, settings.where or {}),
        *account,
        *log.notes,
        *deadline_notes,
        *(note.format(_how_many(jobs_affected)) for note, jobs_affected in assumed.items() if jobs_affected.any()),
        "Run times are taken as known on arrival, which flatters the policy and every rule that uses them.",
        f"An episode is {counted(episode_jobs, 'job')} in a row on {counted(len(gpus), 'GPU')} (env.gpus), empty at "
        f"first. A tick is {settings.tick_seconds:g} s, and tick 0 begins at {log.clock.write(log.submit[:1])[0]} on "
        "the log's clock.",
        *pressure_warnings(jobs, gpus, episode_jobs),
    ]
    return Workload(
        jobs=jobs,
        gpus=gpus,
        scenarios=np.zeros(0, WINDOW_ROW),
        job_ids=log.ids.tolist(),
        gpu_ids=[f"g{index}" for index in range(len(gpus))],
        scenario_ids=[],
        identity=log.identity(),
        notes=notes,
    )


def _pool(pool: GpuPool) -> np.ndarray:
    kinds = np.zeros(len(pool.count), dtype=GPU_ROW)
    kinds["vram"], kinds["speed"], kinds["cost"] = pool.vram_capacity, pool.speed_multiplier, pool.cost_per_step
    return np.repeat(kinds, pool.count)


def _priorities(log: Jobs, settings: WorkloadSettings) -> np.ndarray:
    """Indices of PRIORITIES, and -1 where the log gives none."""
    column = log.columns.get("priority")
    if column is None:
        if settings.priorities:
            raise UserError("env.priorities is set, but the log has no priority column. Set env.columns.priority.")
        return np.full(len(log.lines), -1)
    meanings = {name: name for name in PRIORITIES} | (settings.priorities or {})
    indices = {"": -1} | {word.lower(): PRIORITIES.index(name) for word, name in meanings.items()}
    priority = column.cells.str.lower().map(indices).to_numpy(dtype=float)
    column.refuse(
        np.isnan(priority) & column.present(),
        f"is not one of {', '.join(meanings)}. Say what it means, as in 'env.priorities={{urgent:high,batch:low}}', "
        "or set env.columns.priority=false",
    )
    return np.nan_to_num(priority, nan=-1).astype(np.int64)


def _seconds_allowed(log: Jobs, kind: str) -> tuple[np.ndarray, list[str]]:
    """From each job's arrival to its deadline, NaN where it has none; and how the column was read."""
    column = log.columns.get("deadline")
    if column is None or not column.present().any():
        return np.full(len(log.lines), np.nan), []
    if kind == "auto":
        kind = _deadline_kind(log, column)
    if kind == "absolute":
        deadline = read_times(column, log.spelling, end_of_day=True)
        note = f"Deadlines are read as {deadline.clock.written_as}, on the clock of the arrivals (env.deadline_kind)."
        return deadline.since(Times(log.columns["arrival"], log.submit, log.clock)), [note, *deadline.notes()]
    if has_dates(column, log.spelling):
        column.refuse(column.present(), "is a date, so env.deadline_kind should be absolute, not relative")
    seconds, written_as = read_lengths(column, log.clock, log.spelling)
    return seconds, [f"Deadlines are read as {written_as} after arrival (env.deadline_kind)."]


def _deadline_kind(log: Jobs, column: Column) -> str:
    if has_dates(column, log.spelling):
        return "absolute"
    if not looks_like_number(column)[column.present()].all():
        return "relative"
    deadline = read_times(column, log.spelling.model_copy(update={"time_format": None})).seconds
    given = ~np.isnan(deadline)
    if (deadline[given] > _NEVER_RELATIVE_SECONDS).all():
        return "absolute"
    if log.clock.zero is not None and may_be_day_numbers(deadline):
        column.refuse(
            given,
            "may be one of a spreadsheet's day numbers. Format the column as dates, or set env.deadline_kind=relative",
        )
    # Most rows must show it: a few deadlines before their arrival may just be wrong.
    if 2 * (deadline < log.submit).sum() > given.sum():
        return "relative"
    raise UserError(
        f"{column.path}, column {column.name}: the deadlines may be times on the same clock as the arrivals, or count "
        "from each job's arrival. Say which, with env.deadline_kind=absolute or relative."
    )


def _jobs_in_ticks(
    arrival: np.ndarray, runtime: np.ndarray, allowed: np.ndarray, tick_seconds: float, gpus: np.ndarray
) -> np.ndarray:
    if max((arrival + allowed).max(), runtime.max() / gpus["speed"].min()) > MAX_TICKS * tick_seconds:
        raise UserError(
            f"env.tick_seconds={tick_seconds:g} gives this log over {MAX_TICKS:.0e} ticks. Use longer ones."
        )
    jobs = np.zeros(len(arrival), dtype=JOB_ROW)
    jobs["arrival"] = np.floor(arrival / tick_seconds + 1e-9)
    jobs["work"] = runtime / tick_seconds
    # The time allowed is rounded as the run time will be, so rounding never costs a job its deadline.
    jobs["deadline"] = jobs["arrival"] + whole_ticks(allowed / tick_seconds) - 1
    return jobs


def _how_many(jobs_affected: np.ndarray) -> str:
    return (
        f"all {len(jobs_affected):,} jobs"
        if len(jobs_affected) > 1 and jobs_affected.all()
        else counted(int(jobs_affected.sum()), "job")
    )
