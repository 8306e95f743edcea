"""Decisions a second on scheduling, for each choice of hardware: python -m benchmarks.hardware [cpu gpu ddp]"""

import sys
import tempfile
from pathlib import Path

from benchmarks.learning import measure
from benchmarks.suites import AGENTS, Row

STEPS = 500_000

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for hardware in sys.argv[1:] or ("cpu", "gpu"):
            for agent in AGENTS:
                row = Row(f"agent={agent} hardware={hardware} steps={STEPS} validate_every=1e9")
                run = measure(row, 0, Path(folder) / f"{hardware}_{agent}", Path(), [])
                score = run["sets"]["test"]["scores"]["policy"]
                print(f"{agent} on {hardware}: {run['steps'] / run['seconds']:,.0f} a second; return {score:.1f}")
