"""A job log as scheduling episodes: its usable jobs in ticks, on the pool of GPUs from the settings."""

from pathlib import Path

import numpy as np

from allot.data.job_logs import JobLog, elapsed, leave_out, read_job_log, time_names
from allot.data.numbers import read_amounts
from allot.data.seen import Identity
from allot.data.tables import Column
from allot.data.text import counted
from allot.data.times import Spelling, Times, has_dates, read_durations, read_instants
from allot.errors import UserError
from allot.problems.scheduling.log_pressure import pressure_warnings
from allot.problems.scheduling.log_settings import GpuPool, LogSettings
from allot.problems.scheduling.workload import (
    GPU_ROW,
    JOB_ROW,
    PRIORITIES,
    WINDOW_ROW,
    Workload,
    whole_ticks,
)

SCHEDULING_NAMES = {
    "deadline": time_names("deadline", "deadline_time", "due", "due_time", "due_date", "due_at", "due_by"),
    "vram": [
        name + unit
        for name in ("vram_requirement", "vram", "gpu_memory", "gpu_mem")
        for unit in ("", "_gb", "_gib", "_mb", "_mib")
    ],
    "priority": ["priority", "prio"],
}
MAX_TICKS = 1e15  # whole numbers stay exact as floats
_NEVER_RELATIVE_SECONDS = 1e8  # three years


def read_log(path: Path, settings: LogSettings) -> Workload:
    spelling = Spelling(settings.time_unit, settings.day_first, settings.decimal_comma)
    log = read_job_log(path, settings.columns.model_dump(), spelling, SCHEDULING_NAMES)
    gpus = _pool(settings.gpus)
    vram = np.full(len(log.ids), np.nan)
    if "vram" in log.columns:
        vram = read_amounts(log.columns["vram"], bool(log.spelling.decimal_comma))
    priority = _priorities(log, settings)
    allowed, deadline_notes = _seconds_allowed(log, settings.deadline_kind)

    kept, account = leave_out(log, _reasons_to_leave_out(log, vram, gpus, settings))
    if not kept.any():
        raise UserError(f"{path} has no job that can be used. {' '.join(account[1:])}")
    rows = np.flatnonzero(kept)
    rows = rows[np.argsort(log.arrival.seconds[rows], kind="stable")]
    vram, priority, allowed, runtime = vram[rows], priority[rows], allowed[rows], log.runtime[rows]
    assumed = {
        f"Deadline missing for {{}}: invented as arrival plus {settings.deadline_factor:g} times the run time "
        "(env.deadline_factor).": np.isnan(allowed),
        "VRAM missing for {}: any GPU is taken to fit.": np.isnan(vram),
        "Priority missing for {}: taken as medium.": priority < 0,
        "Part of a GPU was enough for {}: each gets a whole one.": log.gpus[rows] < 1,
    }
    allowed = np.where(np.isnan(allowed), settings.deadline_factor * runtime, allowed)
    since_first = np.round(log.arrival.seconds[rows] - log.arrival.seconds[rows[0]], 6)
    jobs = _jobs_in_ticks(since_first, runtime, allowed, settings.tick_seconds, gpus)
    jobs["vram"] = np.nan_to_num(vram)
    jobs["priority"] = np.where(priority < 0, PRIORITIES.index("medium"), priority)

    episode_jobs = min(settings.episode_jobs, len(jobs))
    notes = [
        *account,
        *log.notes,
        *deadline_notes,
        *(note.format(_how_many(jobs_affected)) for note, jobs_affected in assumed.items() if jobs_affected.any()),
        "Run times are taken as known on arrival, which flatters the policy and every rule that uses them.",
        f"Arrivals span {_span(since_first[-1])}. An episode is {counted(episode_jobs, 'job')} in a row on "
        f"{counted(len(gpus), 'GPU')} (env.gpus), empty at first, in ticks of {settings.tick_seconds:g} s.",
        *pressure_warnings(jobs, gpus, episode_jobs),
    ]
    return Workload(
        jobs=jobs,
        gpus=gpus,
        scenarios=np.zeros(0, WINDOW_ROW),
        job_ids=log.ids.iloc[rows].tolist(),
        gpu_ids=[f"g{index}" for index in range(len(gpus))],
        scenario_ids=[],
        identity=Identity.of_events(log.columns["arrival"].lines[rows], log.arrival.seconds[rows], runtime),
        notes=notes,
    )


def _pool(pool: GpuPool) -> np.ndarray:
    kinds = np.zeros(len(pool.count), dtype=GPU_ROW)
    kinds["vram"], kinds["speed"], kinds["cost"] = pool.vram_capacity, pool.speed_multiplier, pool.cost_per_step
    return np.repeat(kinds, pool.count)


def _reasons_to_leave_out(
    log: JobLog, vram: np.ndarray, gpus: np.ndarray, settings: LogSettings
) -> dict[str, np.ndarray]:
    longest_hours, largest_vram = settings.max_run_hours or np.inf, gpus["vram"].max()
    return {
        "never started": ~log.started,
        "no GPU": ~(log.gpus > 0),
        "several GPUs": log.gpus > 1,
        "no end or run time": np.isnan(log.runtime),
        "a run time of zero": log.runtime < 1e-6,
        f"longer than env.max_run_hours={longest_hours:g}": log.runtime > longest_hours * 3600,
        f"fits no GPU (env.gpus.vram_capacity={largest_vram:g}, in the log's unit)": vram > largest_vram,
    }


def _priorities(log: JobLog, settings: LogSettings) -> np.ndarray:
    """Indices of PRIORITIES, and -1 where the log gives none."""
    column = log.columns.get("priority")
    if column is None:
        if settings.priorities:
            raise UserError("env.priorities is set, but the log has no priority column. Set env.columns.priority.")
        return np.full(len(log.ids), -1)
    meanings = {name: name for name in PRIORITIES} | (settings.priorities or {})
    indices = {"": -1} | {word.lower(): PRIORITIES.index(name) for word, name in meanings.items()}
    priority = column.cells.str.lower().map(indices).to_numpy(dtype=float)
    column.refuse(
        np.isnan(priority) & column.present(),
        f"is not one of {', '.join(meanings)}. Say what it means, as in 'env.priorities={{urgent:high,batch:low}}', "
        "or set env.columns.priority=false",
    )
    return np.nan_to_num(priority, nan=-1).astype(np.int64)


def _seconds_allowed(log: JobLog, kind: str) -> tuple[np.ndarray, list[str]]:
    """From each job's arrival to its deadline, NaN where it has none; and how the column was read."""
    column = log.columns.get("deadline")
    if column is None or not column.present().any():
        return np.full(len(log.ids), np.nan), []
    deadline = read_instants(column, log.spelling) if has_dates(column) else read_durations(column, log.spelling)
    if kind == "auto":
        kind = _deadline_kind(column, deadline, log.arrival)
    if kind == "absolute":
        note = f"Deadlines are read as {deadline.written_as}, on the clock of the arrivals (env.deadline_kind)."
        return elapsed(log.arrival, deadline, column, log.columns["arrival"].name), [note]
    if deadline.written_as == "dates":
        column.refuse(column.present(), "is a date, so env.deadline_kind should be absolute, not relative")
    return deadline.seconds, [f"Deadlines are read as {deadline.written_as} after arrival (env.deadline_kind)."]


def _deadline_kind(column: Column, deadline: Times, arrival: Times) -> str:
    if deadline.written_as == "dates" or np.nanmin(deadline.seconds) > _NEVER_RELATIVE_SECONDS:
        return "absolute"
    # Most rows must show it: a few deadlines before their arrival may just be wrong.
    if deadline.written_as == "durations" or 2 * (deadline.seconds < arrival.seconds).sum() > column.present().sum():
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


def _span(seconds: float) -> str:
    size, unit = (86400, "days") if seconds > 2 * 86400 else (3600, "hours") if seconds > 2 * 3600 else (1, "s")
    return f"{seconds / size:,.1f} {unit}"
