"""Starting one run, in a process of its own and in its library's environment."""

import json
import os
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path

from benchmarks.peers import with_allot
from benchmarks.peers.rows import ALLOT, COLD, CONTRIB, DDP, IMPORTS, PLAIN_SB3, REJAX, SB3, SBX, TORCHRL
from benchmarks.peers.timing import Job, Run

ROOT = Path(__file__).parents[2]
PEERS_PYTHON = ROOT / ".venv-peers" / "bin" / "python"
MODULES = dict.fromkeys((SB3, PLAIN_SB3, CONTRIB, SBX), "with_sb3") | {REJAX: "with_rejax", TORCHRL: "with_torchrl"}
CORES = sorted(os.sched_getaffinity(0))
MATRIX_RATE = """
import time, torch
matrix, seconds = torch.rand(2048, 2048), []
for _ in range(10):
    began = time.perf_counter()
    matrix @ matrix
    seconds.append(time.perf_counter() - began)
print(2 * len(matrix) ** 3 / min(seconds))
"""


def launch(job: Job, home: Path) -> Run:
    if job.library in (ALLOT, COLD, DDP):
        return with_allot.train(job, home)
    if job.library == IMPORTS:
        seconds = float(_last_line(sys.executable, "-c", "import lightning, mlflow, time; print(time.time())"))
        return Run(None, first_update=seconds - job.launched)
    # JAX has no setting for its threads, but like torch it makes one for each core that it may use.
    pinned = "taskset", "--cpu-list", ",".join(map(str, CORES[: job.threads]))
    module = f"benchmarks.peers.{MODULES[job.library]}"
    return Run(**json.loads(_last_line(*pinned, str(PEERS_PYTHON), "-m", module, json.dumps(asdict(job)))))


def matrix_rate() -> float:
    """Operations a second in a large product of 32-bit matrices, on all cores."""
    return float(_last_line(sys.executable, "-c", MATRIX_RATE))


def _last_line(*command: str) -> str:
    environment = os.environ | {"PYTHONPATH": str(ROOT / "src"), "MLFLOW_DISABLE_TELEMETRY": "true"}
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{' '.join(command)}\n{done.stderr}")
    return done.stdout.splitlines()[-1]
