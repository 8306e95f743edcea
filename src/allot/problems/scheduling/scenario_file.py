"""Scenarios from JSON, JSON Lines or YAML."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from allot.data.entries import SMALLEST, Entry, Kind, entries, read_all, unused_fields
from allot.data.seen import Identity
from allot.data.text import counted
from allot.errors import UserError
from allot.problems.scheduling.workload import GPU_ROW, JOB_ROW, PRIORITIES, WINDOW_ROW, Workload

SCENARIO = Kind("scenario", ("scenario_id", "tick_limit", "gpus", "jobs"))
GPU = Kind("GPU", ("gpu_id", "vram_capacity", "speed_multiplier", "cost_per_step"))
JOB = Kind("job", ("job_id", "vram_requirement", "remaining_runtime", "deadline", "priority", "arrival"))


def read_scenarios(path: Path) -> Workload:
    return workload_from_scenarios(read_all(path, "scenarios"), str(path))


def workload_from_scenarios(scenarios: Sequence[Any], source: str = "the scenarios") -> Workload:
    if not scenarios:
        raise UserError(f"There is no scenario in {source}. Each needs {', '.join(SCENARIO.fields)}.")
    jobs: list[tuple[float, float, int, int, int]] = []
    gpus: list[tuple[float, float, float]] = []
    windows = []
    job_ids: list[str] = []
    gpu_ids: list[str] = []
    ignored: set[str] = set()
    unfit = too_late = 0
    written = entries(scenarios, SCENARIO, source, None, ignored)
    for scenario in written:
        tick_limit = scenario.tick("tick_limit", least=1)
        own_gpus = {gpu.id: _gpu_row(gpu) for gpu in scenario.children("gpus", GPU, ignored)}
        own_jobs = {job.id: _job_row(job) for job in scenario.children("jobs", JOB, ignored)}
        by_arrival = sorted(own_jobs, key=lambda job_id: own_jobs[job_id][2])
        windows.append((len(jobs), len(own_jobs), len(gpus), len(own_gpus), 0, tick_limit))
        jobs += [own_jobs[job_id] for job_id in by_arrival]
        job_ids += by_arrival
        gpus += own_gpus.values()
        gpu_ids += own_gpus
        largest_vram = max(vram for vram, *_ in own_gpus.values())
        unfit += sum(vram > largest_vram for vram, *_ in own_jobs.values())
        too_late += sum(arrival >= tick_limit for _, _, arrival, *_ in own_jobs.values())

    notes = unused_fields(ignored)
    if unfit:
        notes.append(f"No GPU of the scenario has enough VRAM for {counted(unfit, 'job')}.")
    if too_late:
        notes.append(f"The scenario's tick_limit comes before the arrival of {counted(too_late, 'job')}.")
    job_rows, gpu_rows = np.array(jobs, dtype=JOB_ROW), np.array(gpus, dtype=GPU_ROW)
    identity = Identity.of_contents(
        job_rows[first_job:][:job_count].tobytes() + gpu_rows[first_gpu:][:gpu_count].tobytes()
        for first_job, job_count, first_gpu, gpu_count, *_ in windows
    )
    return Workload(
        jobs=job_rows,
        gpus=gpu_rows,
        scenarios=np.array(windows, dtype=WINDOW_ROW),
        job_ids=job_ids,
        gpu_ids=gpu_ids,
        scenario_ids=[scenario.id for scenario in written],
        identity=identity,
        notes=notes,
    )


def _gpu_row(gpu: Entry) -> tuple[float, float, float]:
    return gpu.number("vram_capacity", SMALLEST), gpu.number("speed_multiplier", SMALLEST), gpu.number("cost_per_step")


def _job_row(job: Entry) -> tuple[float, float, int, int, int]:
    arrival = job.tick("arrival") if "arrival" in job.fields else 0
    deadline = job.tick("deadline")
    if deadline < arrival:
        raise job.wrong("deadline", f"at least its arrival, {arrival}: both count from the scenario's start")
    priority = str(job.value("priority")).strip().lower()
    if priority not in PRIORITIES:
        raise job.wrong("priority", "low, medium or high")
    work = job.number("remaining_runtime", SMALLEST)
    return job.number("vram_requirement"), work, arrival, deadline, PRIORITIES.index(priority)
