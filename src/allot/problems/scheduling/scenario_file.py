"""Scenarios from JSON, JSON Lines or YAML."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from allot.data.records import Amount, Name, PositiveAmount, Record, check_records, read_mappings
from allot.data.seen import Identity
from allot.data.text import counted
from allot.problems.scheduling.workload import GPU_ROW, JOB_ROW, PRIORITIES, WINDOW_ROW, Workload


def _whole(ticks: float) -> float:
    if not ticks.is_integer():
        raise ValueError("should be a whole number of ticks")
    return ticks


Ticks = Annotated[Amount, AfterValidator(_whole)]
Priority = Annotated[Literal["low", "medium", "high"], BeforeValidator(lambda word: str(word).strip().lower())]


class Gpu(Record):
    noun = "GPU"
    gpu_id: Name
    vram_capacity: PositiveAmount
    speed_multiplier: PositiveAmount
    cost_per_step: Amount


class Job(Record):
    noun = "job"
    job_id: Name
    vram_requirement: Amount
    remaining_runtime: PositiveAmount
    deadline: Ticks
    priority: Priority
    arrival: Ticks = 0

    @model_validator(mode="after")
    def _arrives_before_its_deadline(self) -> Self:
        if self.deadline < self.arrival:
            raise ValueError(
                f"deadline is {self.deadline:.0f}, and should be at least its arrival, {self.arrival:.0f}: both count "
                "from the scenario's start"
            )
        return self


class Scenario(Record):
    noun = "scenario"
    scenario_id: Name
    tick_limit: Annotated[PositiveAmount, AfterValidator(_whole)]
    gpus: list[Gpu] = Field(min_length=1)
    jobs: list[Job] = Field(min_length=1)


def read_scenarios(path: Path) -> Workload:
    written = read_mappings(path, "scenarios")
    if written and isinstance(written[0], dict) and {"meta", "jobs"} <= written[0].keys() and "gpus" not in written[0]:
        from allot.data.sacct_lines import refuse_json  # it imports pandas

        refuse_json(path)
    return workload_from_scenarios(written, str(path))


def workload_from_scenarios(written: Sequence[Any], source: str = "the scenarios") -> Workload:
    scenarios, notes = check_records(written, Scenario, source)
    jobs: list[Job] = []
    gpus: list[Gpu] = []
    windows = []
    unfit = too_late = 0
    for scenario in scenarios:
        windows.append((len(jobs), len(scenario.jobs), len(gpus), len(scenario.gpus), 0, scenario.tick_limit))
        jobs += sorted(scenario.jobs, key=lambda job: job.arrival)
        gpus += scenario.gpus
        largest_vram = max(gpu.vram_capacity for gpu in scenario.gpus)
        unfit += sum(job.vram_requirement > largest_vram for job in scenario.jobs)
        too_late += sum(job.arrival >= scenario.tick_limit for job in scenario.jobs)

    if unfit:
        notes.append(f"No GPU of the scenario has enough VRAM for {counted(unfit, 'job')}.")
    if too_late:
        notes.append(f"The scenario's tick_limit comes before the arrival of {counted(too_late, 'job')}.")
    job_rows = np.array([_job_row(job) for job in jobs], JOB_ROW)
    gpu_rows = np.array([(gpu.vram_capacity, gpu.speed_multiplier, gpu.cost_per_step) for gpu in gpus], GPU_ROW)
    identity = Identity.of_contents(
        repr(
            (sorted(job_rows[first_job:][:job_count].tolist()), sorted(gpu_rows[first_gpu:][:gpu_count].tolist()))
        ).encode()
        for first_job, job_count, first_gpu, gpu_count, *_ in windows
    )
    return Workload(
        jobs=job_rows,
        gpus=gpu_rows,
        scenarios=np.array(windows, dtype=WINDOW_ROW),
        job_ids=[job.job_id for job in jobs],
        gpu_ids=[gpu.gpu_id for gpu in gpus],
        scenario_ids=[scenario.scenario_id for scenario in scenarios],
        identity=identity,
        notes=notes,
    )


def _job_row(job: Job) -> tuple[float, ...]:
    return job.vram_requirement, job.remaining_runtime, job.arrival, job.deadline, PRIORITIES.index(job.priority)
