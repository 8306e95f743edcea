"""Whether changing the knobs can pay at all: python -m benchmarks.hindsight RUN

On the run's test episodes, it sets the best fixed setting for those very episodes beside a schedule that knows the load
and picks the number of workers for each stretch of 15 steps. Both are then played through the simulator.
"""

import sys
from itertools import product

import numpy as np

from allot.evaluation.saved import problem_of
from allot.networks.policy import Policy
from allot.problems.autotune.simulator import set_all
from allot.problems.simulated import SimulatedProblem

STRETCH = 15


def rewards(problem: SimulatedProblem, batch: int, wait: int, workers: np.ndarray) -> np.ndarray:
    """[episodes, stretches], for positions of the workers knob of that shape."""
    envs, earned = problem.episodes(problem.source.test.tickets), np.zeros(workers.shape)
    for step in range(problem.simulation.world.episode_steps):
        moves = set_all(problem.simulation.world, batch, wait, workers[:, step // STRETCH])
        earned[:, step // STRETCH] += envs.make_moves(moves).reward
    return earned


if __name__ == "__main__":
    problem = problem_of(Policy.load(sys.argv[1]), {})
    world = problem.simulation.world
    shape, fixed, scheduled = (len(problem.source.test.tickets), -(-world.episode_steps // STRETCH)), [], []
    for batch, wait in product(range(world.sizes[0]), range(world.sizes[1])):
        held = np.array([rewards(problem, batch, wait, np.full(shape, workers)) for workers in range(world.sizes[2])])
        fixed.append(held.sum(2).mean(1).max())
        scheduled.append(rewards(problem, batch, wait, held.argmax(0)).sum(1).mean())
    print(f"best fixed setting {max(fixed):,.1f}; schedule with hindsight {max(scheduled):,.1f}")
