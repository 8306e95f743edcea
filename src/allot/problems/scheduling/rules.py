"""The rules a practitioner would use. Each gives every legal placement a key and takes the largest."""

import math
from itertools import product

import numpy as np

from allot.envs.kernels import Record, Rng, kernel, uniform
from allot.problems.problem import Rule
from allot.problems.scheduling.simulator import can_take, placement, ticks_needed, worth
from allot.problems.scheduling.state import DEFER, Rewards, State, World

RANDOM, FIFO, EDF, SJF, PRIORITY, COMPOSITE = range(6)
SHEDDING_DEPTH = 256  # how many of the earliest deadlines are checked for overload

# The composite's parameters. With a patience above 0 it ranks by value for work, and otherwise by deadline.
PARAMETERS = ("patience", "bonus", "fit", "work", "waste", "shed_above", "longest")
PATIENCE, BONUS, FIT, WORK, WASTE, SHED_ABOVE, LONGEST = range(len(PARAMETERS))
_GRID = (
    *product((2, 4, 8, 1e9), [0], (0, 0.3, 0.6), [0], [0], [0], [0]),
    *product([0], (0, 0.5), (0, 3, 6), [0], (0, 1), (0, 0.85, 1), [0]),
    *product([0], [0], [0], (0, 1), [0], (0, 1), (0, 4, 8, 16)),
)
RULES = (
    Rule("random", RANDOM),
    Rule("fifo", FIFO),
    Rule("edf", EDF),
    Rule("sjf", SJF),
    Rule("priority", PRIORITY),
    Rule("composite", COMPOSITE, _GRID, PARAMETERS),
)


@kernel
def rule(state: State, world: World, kind: int, parameters: np.ndarray, rng: Rng) -> int:
    """Ties go to the faster GPU, then the earlier job, then the earlier GPU."""
    pool = state.pool
    shedding = kind == COMPOSITE and parameters[SHED_ABOVE] > 0
    if shedding:
        _shed_overload(state, world.rewards, parameters[SHED_ABOVE])
    best_move, best = DEFER, (False, -math.inf, 0.0, 0)
    for place in range(pool.pending):
        job_index = state.queue[place]
        job, kept = state.jobs[job_index], not (shedding and state.outlook[place].shed)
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
            elif 0 < parameters[LONGEST] < job.work / math.exp(pool.usual_log_work):
                continue
            else:
                key = _composite(job, gpu, ticks, slack, world.rewards, parameters)
            move = placement(state, job_index, gpu_index)
            if (kept, key, gpu.speed, -move) > best:
                best_move, best = move, (kept, key, gpu.speed, -move)
    return best_move


@kernel
def _composite(job: Record, gpu: Record, ticks: int, slack: int, rewards: Rewards, parameters: np.ndarray) -> float:
    fit = job.vram / gpu.vram if job.vram > 0 else 1.0
    if parameters[PATIENCE] > 0:
        density = (worth(job, rewards) - gpu.cost * ticks) / job.work
        # The logarithm of density × exp(-slack / k) × fit^v, which cannot underflow on a log's long slacks.
        return math.log(max(density, 1e-300)) - slack / parameters[PATIENCE] + parameters[FIT] * math.log(fit)
    wasted_work = ticks * gpu.speed - job.work
    merit = parameters[BONUS] * rewards.bonus[job.priority] + parameters[FIT] * fit
    return merit - parameters[WORK] * job.work - parameters[WASTE] * wasted_work - job.deadline


@kernel
def _shed_overload(state: State, rewards: Rewards, usable_share: float) -> None:
    """After Moore and Hodgson: where more is due than the pool can do, the job worth least per work goes last."""
    pool, due = state.pool, 0.0
    for place in range(pool.pending):
        job, outlook = state.jobs[state.queue[place]], state.outlook[place]
        capacity, can_finish = 0.0, False
        for gpu in state.gpus[: pool.gpus]:
            usable = max(job.deadline + 1 - max(gpu.free_at, pool.tick), 0)
            capacity += gpu.speed * usable
            can_finish |= gpu.vram >= job.vram and ticks_needed(job, gpu) <= usable
        outlook.density, outlook.shed = worth(job, rewards) / job.work, not can_finish
        due += job.work * can_finish
        if can_finish and due > usable_share * capacity and place < SHEDDING_DEPTH:
            weakest = place
            for earlier in range(place):
                if not state.outlook[earlier].shed and state.outlook[earlier].density < state.outlook[weakest].density:
                    weakest = earlier
            state.outlook[weakest].shed = True
            due -= state.jobs[state.queue[weakest]].work
