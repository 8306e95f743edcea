"""Time for each probe of an inspection policy on a small and a large map: python -m benchmarks.probe_cost POLICY"""

import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from allot.evaluation.playing import play_simulated
from allot.evaluation.saved import problem_of
from allot.networks.policy import Policy

SHAPES, LANES, FAILING = ((26, 26), (212, 204)), 32, 0.16


def round_wafer(height: int, width: int) -> np.ndarray:
    inside = np.hypot(*np.meshgrid(np.linspace(-1, 1, width), np.linspace(-1, 1, height))) <= 1
    return (inside * (1 + (np.random.default_rng(0).random(inside.shape) < FAILING))).astype(np.uint8).ravel()


def main(policy: Policy, file: Path) -> None:
    maps = [round_wafer(*shape) for shape in SHAPES]
    offsets = np.cumsum([0, *map(len, maps)])
    np.savez(file, cells=np.concatenate(maps), offsets=offsets, shapes=SHAPES, labels=["None"] * len(maps))
    for tile in (None, 1):
        problem = problem_of(policy, {"data": str(file), "tile": tile})
        for index, (height, width) in enumerate(SHAPES):
            tickets, times = problem.source.unseen.tickets[[index] * LANES], []
            for _ in range(3):
                started = time.perf_counter()
                probes = play_simulated(problem, policy.act, tickets).finished()["probes"].sum()
                times.append((time.perf_counter() - started) / probes)
            print(f"env.tile={tile}, {height} × {width}: {1e6 * statistics.median(times):.1f} µs a probe")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Policy.load(sys.argv[1]), Path(folder) / "maps.npz")
