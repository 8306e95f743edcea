"""Scenarios from JSON, JSON Lines or YAML, checked field by field."""

import difflib
import math
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from allot.errors import UserError
from allot.problems.problem import split_in_order
from allot.problems.scheduling.workload import GPU_ROW, JOB_ROW, PRIORITIES, WINDOW_ROW, Workload
from allot.readers.documents import Record, read_documents
from allot.readers.text import counted, name_key, shortened

# The first field of each is its id.
FIELDS = {
    "scenario": ("scenario_id", "tick_limit", "gpus", "jobs"),
    "GPU": ("gpu_id", "vram_capacity", "speed_multiplier", "cost_per_step"),
    "job": ("job_id", "vram_requirement", "remaining_runtime", "deadline", "priority", "arrival"),
}
# Between these, a job's ticks on any GPU fit in 64 bits.
SMALLEST, LARGEST = 1e-6, 1e12


def read_scenarios(path: Path) -> Workload:
    """Each top-level value is a scenario, a list of them, or a mapping with that list under `scenarios`."""
    scenarios = []
    for value in read_documents(path):
        if isinstance(value, Mapping):
            value = next((inner for key, inner in value.items() if name_key(str(key)) == "scenarios"), value)
        scenarios += value if isinstance(value, list) else [value]
    return workload_from_scenarios(scenarios, str(path))


def workload_from_scenarios(scenarios: Sequence[Any], source: str = "the scenarios") -> Workload:
    if not scenarios:
        raise UserError(f"There is no scenario in {source}. Each needs {', '.join(FIELDS['scenario'])}.")
    jobs: list[tuple[float, float, int, int, int]] = []
    gpus: list[tuple[float, float, float]] = []
    windows = []
    job_ids: list[str] = []
    gpu_ids: list[str] = []
    ignored: set[str] = set()
    unfit = too_late = 0
    entries = _entries(scenarios, "scenario", source, None, ignored)
    for scenario in entries:
        tick_limit = scenario.tick("tick_limit", least=1)
        own_gpus = {gpu.id: _gpu_row(gpu) for gpu in scenario.children("gpus", "GPU", ignored)}
        own_jobs = {job.id: _job_row(job) for job in scenario.children("jobs", "job", ignored)}
        by_arrival = sorted(own_jobs, key=lambda job_id: own_jobs[job_id][2])
        windows.append((len(jobs), len(own_jobs), len(gpus), len(own_gpus), 0, tick_limit))
        jobs += [own_jobs[job_id] for job_id in by_arrival]
        job_ids += by_arrival
        gpus += own_gpus.values()
        gpu_ids += own_gpus
        largest_vram = max(vram for vram, *_ in own_gpus.values())
        unfit += sum(vram > largest_vram for vram, *_ in own_jobs.values())
        too_late += sum(arrival >= tick_limit for _, _, arrival, *_ in own_jobs.values())

    notes = []
    if ignored:
        notes.append(f"Fields that are not used: {shortened(', '.join(sorted(ignored)), 200)}.")
    if unfit:
        notes.append(f"No GPU of the scenario has enough VRAM for {counted(unfit, 'job')}.")
    if too_late:
        notes.append(f"The scenario's tick_limit comes before the arrival of {counted(too_late, 'job')}.")
    training, validation, test = split_in_order(len(windows))
    return Workload(
        jobs=np.array(jobs, dtype=JOB_ROW),
        gpus=np.array(gpus, dtype=GPU_ROW),
        windows=np.array(windows, dtype=WINDOW_ROW),
        job_ids=job_ids,
        gpu_ids=gpu_ids,
        window_ids=[scenario.id for scenario in entries],
        training=training,
        validation=validation,
        test=test,
        everything=range(len(windows)),
        plans=range(len(windows)),
        is_log=False,
        notes=notes,
    )


class _Entry:
    """A scenario, GPU or job as the user wrote it, able to say where it stands."""

    def __init__(self, written: Any, kind: str, position: int, source: str, parent: "_Entry | None") -> None:
        self.kind, self.position, self.source, self.parent = kind, position, source, parent
        self.line: int | None = written.line if isinstance(written, Record) else parent.line if parent else None
        self.id = ""
        known = FIELDS[kind]
        if not isinstance(written, Mapping):
            raise self.mistake(f"{shortened(repr(written))} should be a mapping of {', '.join(known)}")
        try:
            spellings, self.unknown = _match_fields(tuple(written), known)
        except ValueError as error:
            raise self.mistake(str(error)) from None
        self.fields = {name: written[key] for name, key in spellings.items() if written[key] not in (None, "")}
        given = self.value(known[0])
        if isinstance(given, bool) or not isinstance(given, str | int | float) or not str(given).strip():
            raise self.wrong(known[0], "a name or a number")
        self.id = str(given).strip()

    def __str__(self) -> str:
        name = f"{self.kind} {shortened(self.id) or f'number {self.position}'}"
        return f"{self.parent}, {name}" if self.parent else name

    def mistake(self, complaint: str) -> UserError:
        line = f", line {self.line}" if self.line else ""
        return UserError(f"{self.source}{line}, {self}: {complaint}.")

    def wrong(self, name: str, expected: str) -> UserError:
        return self.mistake(f"{name} is {shortened(repr(self.fields[name]))}, and should be {expected}")

    def value(self, name: str) -> Any:
        if name not in self.fields:
            found = f", not {shortened(', '.join(self.unknown))}" if self.unknown else ""
            raise self.mistake(f"{name} is missing. A {self.kind} has {', '.join(FIELDS[self.kind])}{found}")
        return self.fields[name]

    def number(self, name: str, least: float = 0) -> float:
        given = self.value(name)
        try:
            number = math.nan if isinstance(given, bool) else float(given)
        except (TypeError, ValueError, OverflowError):
            number = math.nan
        if not least <= number <= LARGEST:
            raise self.wrong(name, f"a number from {least:g} to {LARGEST:g}, with a point for decimals")
        return number

    def tick(self, name: str, least: int = 0) -> int:
        number = self.number(name, least)
        if not number.is_integer():
            raise self.wrong(name, "a whole number of ticks")
        return int(number)

    def children(self, name: str, kind: str, ignored: set[str]) -> list["_Entry"]:
        written = self.value(name)
        if not isinstance(written, list | tuple) or not written:
            raise self.wrong(name, f"a list of at least one {kind}")
        return _entries(written, kind, self.source, self, ignored)


def _entries(written: Sequence[Any], kind: str, source: str, parent: _Entry | None, ignored: set[str]) -> list[_Entry]:
    by_id: dict[str, _Entry] = {}
    for position, value in enumerate(written, 1):
        entry = _Entry(value, kind, position, source, parent)
        if entry.id in by_id:
            earlier = by_id[entry.id].position
            raise entry.mistake(f"{kind}s number {earlier} and {position} have the same id. Give each its own")
        by_id[entry.id] = entry
        ignored.update(entry.unknown)
    return list(by_id.values())


@lru_cache(maxsize=256)
def _match_fields(keys: tuple[Any, ...], known: tuple[str, ...]) -> tuple[dict[str, Any], list[str]]:
    """The key under which each known field is written, and the other keys, unless one looks like a typo."""
    names = {name_key(name): name for name in known}
    spellings: dict[str, Any] = {}
    unknown = []
    for key in keys:
        name = names.get(name_key(str(key)))
        if name in spellings:
            raise ValueError(f"{spellings[name]} and {key} are the same field; keep one")
        if name:
            spellings[name] = key
        else:
            unknown.append(shortened(str(key)))
    absent = [spelt for spelt, name in names.items() if name not in spellings]
    for key in unknown:
        meant = difflib.get_close_matches(name_key(key), absent, n=1, cutoff=0.7)
        if meant := meant or [spelt for spelt in absent if spelt in name_key(key)]:
            raise ValueError(f"{key} is not a field. Write {names[meant[0]]} if that is meant, or else remove it")
    return spellings, unknown


def _gpu_row(gpu: _Entry) -> tuple[float, float, float]:
    return gpu.number("vram_capacity", SMALLEST), gpu.number("speed_multiplier", SMALLEST), gpu.number("cost_per_step")


def _job_row(job: _Entry) -> tuple[float, float, int, int, int]:
    arrival = job.tick("arrival") if "arrival" in job.fields else 0
    deadline = job.tick("deadline")
    if deadline < arrival:
        raise job.wrong("deadline", f"at least its arrival, {arrival}: both count from the scenario's start")
    priority = str(job.value("priority")).strip().lower()
    if priority not in PRIORITIES:
        raise job.wrong("priority", "low, medium or high")
    work = job.number("remaining_runtime", SMALLEST)
    return job.number("vram_requirement"), work, arrival, deadline, PRIORITIES.index(priority)
