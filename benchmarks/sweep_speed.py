"""Twelve short jobs, one at a time on one thread, then two at a time. Each sweep starts without an MLflow store.

python -m benchmarks.sweep_speed [KEY=VALUE...]

The times are of the whole command: start-up, tracking and the closing comparison included.
"""

import os
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

ALLOT = [sys.executable, "-c", "from allot.cli.main import main; main()"]
SWEEP = ["agent=dqn,ppo", "seed=range(6)", "steps=300000"]
WAYS = {
    "one at a time": ["hardware.threads=1"],
    "two at a time": ["hydra/launcher=joblib", "hydra.launcher.n_jobs=2"],
}
FINISHED_CHILDREN = (
    "select count(*) from runs join tags using (run_uuid) where key = 'mlflow.parentRunId' and status = 'FINISHED'"
)


def timed(arguments: list[str], folder: str) -> float:
    environment = {name: value for name, value in os.environ.items() if name != "MLFLOW_TRACKING_URI"}
    started = time.monotonic()
    subprocess.run([*ALLOT, "train", *arguments], cwd=folder, env=environment, stdout=subprocess.DEVNULL, check=True)
    return time.monotonic() - started


def main() -> None:
    with TemporaryDirectory() as folder:  # so that neither way pays for compiling the simulator
        timed(["steps=1", "tracking.enabled=false"], folder)
    seconds = []
    for way, keys in WAYS.items():
        with TemporaryDirectory() as folder:
            seconds.append(timed(["-m", *SWEEP, *keys, *sys.argv[1:]], folder))
            with closing(sqlite3.connect(Path(folder, "mlflow.db"))) as store:
                (children,) = store.execute(FINISHED_CHILDREN).fetchone()
        print(f"{way}: {seconds[-1]:.1f} s, {children} finished children", flush=True)
    print(f"{seconds[0] / seconds[1]:.2f} times sooner")


if __name__ == "__main__":
    main()
