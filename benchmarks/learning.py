"""The learning runs behind the figures in docs/: python -m benchmarks.learning SUITE [--data FOLDER] [KEY=VALUE...]

Each row is trained through the command line once for each seed. Finished runs are kept and not repeated.
"""

import argparse
import json
import os
import statistics
import sys
from pathlib import Path
from typing import Any

import allot.training.module  # noqa: F401  (before any fork)
from allot.cli.main import main as command
from benchmarks.suites import SUITES, Row


def run_allot(*arguments: str) -> float:
    """Run a command in a fork, which saves importing torch and Lightning each time. Returns its peak memory in GB."""
    sys.stdout.flush()
    if (child := os.fork()) == 0:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        command(arguments)
        os._exit(0)
    _, status, usage = os.wait4(child, 0)
    if status:
        sys.exit(f"allot {' '.join(arguments)} failed")
    return usage.ru_maxrss / 2**20


def measure(row: Row, seed: int, folder: Path, data: Path, extra: list[str]) -> dict[str, Any]:
    """Train once, and score the policy on the run's test instances and on the row's files."""
    summary = folder / "benchmark.json"
    if not summary.exists():
        overrides = row.overrides.format(data=data).split()
        memory = run_allot("train", *overrides, f"seed={seed}", f"run_dir={folder}", "tracking.enabled=false", *extra)
        results = {"test": folder / "results.json"}
        others = {Path(file).stem: f"env.data={data / file}" for file in row.files}
        for name, source in (others | {level: f"env.level={level}" for level in row.levels}).items():
            run_allot("evaluate", f"policy={folder}", source, f"out={folder / name}", "tracking.enabled=false")
            results[name] = folder / name / "results.json"
        events = [json.loads(line) for line in (folder / "tracking.jsonl").read_text().splitlines()]
        timing = next(event for event in events if "speed/training_seconds" in event.get("metrics", ()))
        figures = {"steps": timing["step"], "seconds": timing["metrics"]["speed/training_seconds"], "memory": memory}
        summary.write_text(
            json.dumps(figures | {"sets": {name: json.loads(path.read_text()) for name, path in results.items()}})
        )
    return json.loads(summary.read_text())


def describe(name: str, runs: list[dict[str, Any]]) -> None:
    cost = {key: statistics.median(run[key] for run in runs) for key in ("steps", "seconds", "memory")}
    print(f"{name}: {cost['steps']:,.0f} steps, {cost['seconds']:.0f} s, {cost['memory']:.2f} GB")
    for instances in runs[0]["sets"]:
        results = [run["sets"][instances] for run in runs]
        scores, rule = [result["scores"]["policy"] for result in results], results[0]["best_rule"]
        intervals = [result["policy_minus_rule"][rule]["interval"] for result in results]
        print(
            f"  {instances}: mean {statistics.mean(scores):.5g}, median {statistics.median(scores):.5g} "
            f"({', '.join(f'{score:.5g}' for score in scores)}); {rule} {results[0]['scores'][rule]:.5g}; "
            f"intervals {', '.join(f'{low:+.3g} to {high:+.3g}' for low, high in intervals)}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", choices=SUITES)
    parser.add_argument("--data", type=Path, default=Path("../shared"), help="holds data/ and reference/")
    parser.add_argument("--out", type=Path, default=Path("runs/benchmarks"))
    parser.add_argument("--rows", nargs="+", help="only these")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    options, extra = parser.parse_known_args()
    for name, row in SUITES[options.suite].items():
        if options.rows is None or name in options.rows:
            folders = {seed: options.out / options.suite / f"{name}_{seed}" for seed in options.seeds}
            describe(
                name, [measure(row, seed, folder, options.data.resolve(), extra) for seed, folder in folders.items()]
            )


if __name__ == "__main__":
    main()
