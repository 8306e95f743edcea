"""The rules a practitioner would use. Each gives every legal placement a key and takes the largest."""

import math
from itertools import product

import numpy as np

from allot.envs.kernels import Record, Rng, kernel, uniform
from allot.problems.problem import Rule
from allot.problems.scheduling.simulator import can_take, placement, ticks_needed, worth
from allot.problems.scheduling.state import DEFER, Rewards, State, World

RANDOM, FIFO, EDF, SJF, PRIORITY, COMPOSITE = range(6)
BY_VALUE, BY_DEADLINE = 0.0, 1.0  # the composite's two families

_BY_VALUE = product([BY_VALUE], (2.0, 4.0, 8.0, 16.0, math.inf), (0.0, 0.3, 0.6), (1.0, 2.0), (0.0, 0.5))
_BY_DEADLINE = product([BY_DEADLINE], (0.0, 0.5), (0.0, 3.0, 6.0), (0.0, 0.5, 1.0), [0.0])
RULES = (
    Rule("random", RANDOM),
    Rule("fifo", FIFO),
    Rule("edf", EDF),
    Rule("sjf", SJF),
    Rule("priority", PRIORITY),
    Rule("composite", COMPOSITE, (*_BY_VALUE, *_BY_DEADLINE)),
)


@kernel
def rule(state: State, world: World, kind: int, parameters: np.ndarray, rng: Rng) -> int:
    """Ties go to the faster GPU, then the earlier job, then the earlier GPU."""
    pool = state.pool
    best_move, best = DEFER, (-math.inf, 0.0, 0)
    for job_index in state.queue[: pool.pending]:
        job = state.jobs[job_index]
        for gpu_index in range(pool.gpus):
            gpu = state.gpus[gpu_index]
            if not can_take(gpu, job):
                continue
            ticks = ticks_needed(job, gpu)
            slack = job.deadline + 1 - pool.tick - ticks
            if kind == RANDOM:
                key = uniform(rng)
            elif kind == FIFO:
                key = -float(job_index)
            elif slack < 0:
                continue
            elif kind == EDF:
                key = -float(job.deadline)
            elif kind == SJF:
                key = -job.work
            elif kind == PRIORITY:
                key = job.priority + 1.0 / (2.0 + job.deadline - pool.tick)  # then the earliest deadline
            else:
                key = _composite(job, gpu, ticks, slack, world.rewards, parameters)
            move = placement(state, job_index, gpu_index)
            if (key, gpu.speed, -move) > best:
                best_move, best = move, (key, gpu.speed, -move)
    return best_move


@kernel
def _composite(job: Record, gpu: Record, ticks: int, slack: int, rewards: Rewards, parameters: np.ndarray) -> float:
    fit = job.vram / gpu.vram if job.vram > 0 else 1.0
    if parameters[0] == BY_DEADLINE:
        bonus_weight, fit_weight, work_weight = parameters[1], parameters[2], parameters[3]
        return bonus_weight * rewards.bonus[job.priority] + fit_weight * fit - work_weight * job.work - job.deadline
    patience, fit_power, density_power, rounding_weight = parameters[1], parameters[2], parameters[3], parameters[4]
    work = job.work + rounding_weight * (ticks * gpu.speed - job.work)
    density = (worth(job, rewards) - gpu.cost * ticks) / work
    # The logarithm of density^p × exp(-slack / k) × fit^v, which cannot underflow on a log's long slacks.
    return density_power * math.log(max(density, 1e-300)) - slack / patience + fit_power * math.log(fit)
