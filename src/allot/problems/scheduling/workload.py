"""Scheduling instances from a user's file, as the flat tables that the simulator loads from."""

from dataclasses import dataclass

import numpy as np

from allot.data.seen import Identity

PRIORITIES = ("low", "medium", "high")
NO_LIMIT = 2**62  # a tick that is never reached

# `work` is in ticks at speed 1, `deadline` the last tick in which the job may run, `priority` an index of PRIORITIES.
JOB_ROW = np.dtype([("vram", "f8"), ("work", "f8"), ("arrival", "i8"), ("deadline", "i8"), ("priority", "i8")])
GPU_ROW = np.dtype([("vram", "f8"), ("speed", "f8"), ("cost", "f8")])
# One episode: consecutive jobs, in arrival order, on consecutive GPUs. Its clock starts at `first_tick`.
WINDOW_ROW = np.dtype([(name, "i8") for name in ("first_job", "jobs", "first_gpu", "gpus", "first_tick", "tick_limit")])


@dataclass(frozen=True)
class Workload:
    """Scenarios, or a job log. A log has no scenarios: it is cut into windows later."""

    jobs: np.ndarray  # JOB_ROW
    gpus: np.ndarray  # GPU_ROW
    scenarios: np.ndarray  # WINDOW_ROW
    job_ids: list[str]
    gpu_ids: list[str]
    scenario_ids: list[str]
    identity: Identity  # of each scenario, or of each job of a log
    notes: list[str]  # rows left out and assumptions made, as sentences for the user

    @property
    def is_log(self) -> bool:
        return not self.scenario_ids


def whole_ticks(ticks: np.ndarray) -> np.ndarray:
    """Round up as the simulator does: to at least one tick, and never for a mere floating-point error."""
    return np.maximum(np.ceil(ticks - 1e-9), 1).astype(np.int64)
