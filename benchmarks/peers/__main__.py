"""Run Allot and its peers in turn, and print medians and ratios. docs/performance.md has the method."""

import argparse
import json
import math
import os
import sys
import time
from dataclasses import asdict
from pathlib import Path

from benchmarks.peers.launch import CORES, MODULES, launch, matrix_rate
from benchmarks.peers.rows import ALLOT, COLD, DDP, ROWS, Race, Speed
from benchmarks.peers.tables import goal_of, markdown
from benchmarks.peers.timing import Job, Run

TRIAL_SECONDS = 1.5  # for each thread count, before a race


class Bench:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options, self.home = options, options.out.resolve()
        self.home.mkdir(parents=True, exist_ok=True)

    def saved(self, name: str) -> dict[str, list[Run]]:
        path = self.home / f"{name}.json"
        stored = json.loads(path.read_text()) if path.exists() else {}
        return {library: [Run(**run) for run in runs] for library, runs in stored.items()}

    def measure(self, name: str) -> None:
        """Each round gives every library one run, so that a change in the machine's pace hits all alike."""
        row, reuse = ROWS[name], set(self.options.reuse)
        reuse |= {*row.peers} - {COLD, DDP} if "peers" in reuse else set()
        runs = {library: each for library, each in self.saved(name).items() if reuse & {library, "all"}}
        wanted = {library: self.runs_wanted(name, library) for library in (*row.peers, ALLOT)}
        for seed in range(max(wanted.values())):
            for library, count in wanted.items():
                if len(runs.get(library, ())) == seed < count:
                    began, run = time.monotonic(), self.run(name, library, seed, runs)
                    runs.setdefault(library, []).append(run)
                    plain = {library: [asdict(run) for run in each] for library, each in runs.items()}
                    (self.home / f"{name}.json").write_text(json.dumps(plain))
                    print(f"{name}, {library}, seed {seed}: done in {time.monotonic() - began:.0f} s", file=sys.stderr)

    def runs_wanted(self, name: str, library: str) -> int:
        row = ROWS[name]
        if not isinstance(row, Race):
            return 1 if library == COLD else self.options.repeats or row.runs
        return (library != ALLOT and row.peer_runs) or self.options.seeds or row.runs

    def run(self, name: str, library: str, seed: int, runs: dict[str, list[Run]]) -> Run:
        row, threads, goal = ROWS[name], None, None
        seconds = self.options.seconds or row.seconds
        if library in runs:
            threads = runs[library][0].threads
        elif library in MODULES:
            length = seconds if isinstance(row, Speed) else TRIAL_SECONDS
            trials = [launch(Job(name, library, seed, length, count), self.home) for count in {1, len(CORES)}]
            best = max(trials, key=lambda trial: trial.rate)
            if isinstance(row, Speed):
                return best
            threads = best.threads
        if isinstance(row, Race):
            goal = goal_of(row, runs) if row.score or library == ALLOT else math.inf
        return launch(Job(name, library, seed, seconds, threads, goal), self.home)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.peers", description=__doc__)
    parser.add_argument("--rows", nargs="*", choices=ROWS, default=list(ROWS), help="to measure; saved ones are shown")
    parser.add_argument("--repeats", type=int, help="of each measure of speed or start-up")
    parser.add_argument("--seeds", type=int, help="how many, in each race to a score")
    parser.add_argument("--seconds", type=float, help="of training in a run, at most")
    keepable = ["all", "peers", ALLOT, *MODULES]
    parser.add_argument(
        "--reuse", nargs="+", choices=keepable, default=[], help="keep their runs; add only missing ones"
    )
    parser.add_argument("--out", type=Path, default=Path("runs/bench"), help="where the runs are saved")
    options = parser.parse_args()
    for variable in ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MLFLOW_TRACKING_URI"):
        os.environ.pop(variable, None)

    bench = Bench(options)
    for name in options.rows:
        bench.measure(name)
    rate = bench.home / "matrix_rate.json"
    if options.rows or not rate.exists():
        rate.write_text(json.dumps(matrix_rate()))
    tables = markdown({name: bench.saved(name) for name in ROWS}, json.loads(rate.read_text()))
    (bench.home / "tables.md").write_text(tables + "\n")
    print(tables)


if __name__ == "__main__":
    main()
