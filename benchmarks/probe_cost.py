"""Time for each probe of an inspection policy on a small and a large map.

python -m benchmarks.probe_cost POLICY FILE.npz
"""

import statistics
import sys
import time

from allot.evaluation.saved import problem_of
from allot.networks.policy import Policy

SHAPES, LANES = ((26, 26), (212, 204)), 32

if __name__ == "__main__":
    policy = Policy.load(sys.argv[1])
    for tile in (None, 1):
        problem = problem_of(policy, {"data": sys.argv[2], "tile": tile})
        shapes = problem.maps.wafers[["height", "width"]].tolist()
        for shape in SHAPES:
            tickets, times = problem.instances.everything[[shapes.index(shape)] * LANES], []
            for _ in range(3):
                started = time.perf_counter()
                probes = problem.played(policy.act, tickets).finished()["probes"].sum()
                times.append((time.perf_counter() - started) / probes)
            print(f"env.tile={tile}, {shape[0]} × {shape[1]}: {1e6 * statistics.median(times):.1f} µs a probe")
