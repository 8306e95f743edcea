"""The recommendation on public cluster logs: python -m benchmarks.cluster_advice rules|policy [--data FOLDER]

Each figure is a ratio to `fcfs` on the unbroken replay of the log's last 30%. Finished runs are kept.
"""

import argparse
import json
import time
from pathlib import Path

from benchmarks.learning import run_allot

LOGS = {
    "kth": "kth_sp2.swf.gz",
    "sdsc": "sdsc_sp2.swf.gz",
    "lublin": "lublin_256.swf",
    "philly": "philly.csv env.where=cluster:6c71a0 env.capacity=32",
}
MEASURES = ("bounded_slowdown", "mean_wait", "p99_wait", "longest_wait", "wait_wide")


def describe(results: dict, name: str) -> str:
    ours, todays = results["metrics"][name], results["metrics"]["fcfs"]
    ratios = " ".join(f"{ours[measure] / todays[measure]:.2f}" for measure in MEASURES)
    broken = ", ".join(results["broken_guards"][name]) or "none"
    return f"{name} {ratios} {100 * (ours['utilisation'] - todays['utilisation']):+.1f} (broken: {broken})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("contenders", choices=("rules", "policy"))
    parser.add_argument("--data", type=Path, default=Path("../shared"), help="holds data/")
    parser.add_argument("--out", type=Path, default=Path("runs/benchmarks/cluster"))
    parser.add_argument("--logs", nargs="+", choices=LOGS, default=list(LOGS))
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    options, extra = parser.parse_known_args()
    command, folder_key = ("evaluate", "out") if options.contenders == "rules" else ("train", "run_dir")
    print(f"Ratios of {', '.join(MEASURES)}, and points of utilisation.")
    for log in options.logs:
        file, *keys = LOGS[log].split()
        keys += [f"env.data={options.data.resolve() / 'data/jobs' / file}", "tracking.enabled=false", *extra]
        for seed in options.seeds:
            folder, started = options.out / f"{options.contenders}_{log}_{seed}", time.perf_counter()
            if not (folder / "results.json").exists():
                run_allot(command, "env=cluster", *keys, f"seed={seed}", f"{folder_key}={folder}")
            results = json.loads((folder / "results.json").read_text())
            print(f"{log}, seed {seed}, {time.perf_counter() - started:.0f} s: recommends {results['recommended']}")
            for name in dict.fromkeys((results["chosen_on_validation"], "fitted_formula", "policy")):
                if name in results["metrics"]:
                    print(f"  {describe(results, name)}", flush=True)


if __name__ == "__main__":
    main()
