"""The whole `allot solve` command on a small and a large scenario: python -m benchmarks.solve_speed POLICY"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

SIZES, REPEATS = ((20, 4), (2_000, 64)), 3


def scenario(jobs: int, gpus: int) -> dict:
    rng = np.random.default_rng(0)
    kinds = [(80, 2, 1.25), (40, 1.5, 0.75), (24, 1, 0.375), (16, 0.75, 0.25)]
    work = rng.integers(2, 15, jobs) * max(gpus // 4, 1)  # one job starts in a tick, so a large pool needs long jobs
    deadlines = (work / 1.5 + rng.uniform(0, 0.8, jobs) * work.sum() / (1.3 * gpus)).astype(int) + 1
    gpu_keys, job_keys = (
        ("vram_capacity", "speed_multiplier", "cost_per_step"),
        ("vram_requirement", "remaining_runtime", "deadline", "priority"),
    )
    columns = rng.choice([8, 16, 24, 40], jobs), work, deadlines, rng.choice(["low", "medium", "high"], jobs)
    rows = zip(*(column.tolist() for column in columns), strict=True)
    return {
        "scenario_id": "timed",
        "tick_limit": int(deadlines.max()) + 1,
        "gpus": [{"gpu_id": f"g{at}", **dict(zip(gpu_keys, kinds[at % 4], strict=True))} for at in range(gpus)],
        "jobs": [{"job_id": f"j{at}", **dict(zip(job_keys, row, strict=True))} for at, row in enumerate(rows)],
    }


def timed(*command: object) -> tuple[float, float]:
    """Seconds and peak gigabytes."""
    started, process = time.perf_counter(), subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command} failed")
    return time.perf_counter() - started, usage.ru_maxrss / 2**20


def main(policy: str, folder: Path) -> None:
    commands = {"python -c 'import torch'": (sys.executable, "-c", "import torch")}
    for jobs, gpus in SIZES:
        (file := folder / f"{jobs}.json").write_text(json.dumps(scenario(jobs, gpus)))
        arguments = "solve", f"policy={policy}", f"input={file}", f"out={folder / 'plan.csv'}"
        commands[f"{jobs:,} jobs on {gpus} GPUs"] = Path(sys.executable).with_name("allot"), *arguments
    for name, command in commands.items():
        seconds, memory = map(statistics.median, zip(*(timed(*command) for _ in range(REPEATS)), strict=True))
        print(f"{name}: {seconds:.1f} s, {memory:.2f} GB", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1], Path(scratch))
