"""Scheduling instances from a user's file, as the flat tables that the simulator loads from."""

from dataclasses import dataclass

import numpy as np

PRIORITIES = ("low", "medium", "high")
NO_LIMIT = 2**62  # a tick that is never reached

# `work` is in ticks at speed 1, `deadline` the last tick in which the job may run, `priority` an index of PRIORITIES.
JOB_ROW = np.dtype([("vram", "f8"), ("work", "f8"), ("arrival", "i8"), ("deadline", "i8"), ("priority", "i8")])
GPU_ROW = np.dtype([("vram", "f8"), ("speed", "f8"), ("cost", "f8")])
# One episode: consecutive jobs, in arrival order, on consecutive GPUs. Its clock starts at `first_tick`.
WINDOW_ROW = np.dtype([(name, "i8") for name in ("first_job", "jobs", "first_gpu", "gpus", "first_tick", "tick_limit")])


@dataclass(frozen=True)
class Workload:
    """Scenarios or a job log. The ranges pick rows of `windows`; training, validation and test share no job."""

    jobs: np.ndarray  # JOB_ROW
    gpus: np.ndarray  # GPU_ROW
    windows: np.ndarray  # WINDOW_ROW
    job_ids: list[str]
    gpu_ids: list[str]
    window_ids: list[str]
    training: range
    validation: range
    test: range
    everything: range  # each job once, in episodes: what `evaluate` scores
    plans: range  # what `solve` plans: each scenario, or the whole log as one window
    is_log: bool
    notes: list[str]  # rows left out and assumptions made, as sentences for the user


def whole_ticks(ticks: np.ndarray) -> np.ndarray:
    """Round up as the simulator does: to at least one tick, and never for a mere floating-point error."""
    return np.maximum(np.ceil(ticks - 1e-9), 1).astype(np.int64)
