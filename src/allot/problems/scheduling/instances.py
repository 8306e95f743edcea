"""Put an instance into a state: drawn from a level, or copied from a file's tables."""

import math

from allot.envs.kernels import Record, Rng, between, integer, kernel, uniform, weighted
from allot.problems.scheduling.state import State, World

GPU_TYPES = ((16.0, 0.75, 0.25), (24.0, 1.0, 0.375), (40.0, 1.5, 0.75), (80.0, 2.0, 1.25))  # VRAM, speed, cost
JOB_VRAMS = (8.0, 12.0, 16.0, 24.0, 32.0, 40.0, 64.0, 80.0)
JOB_VRAM_WEIGHTS = (4.0, 4.0, 4.0, 3.0, 2.0, 2.0, 1.0, 1.0)
PRIORITY_WEIGHTS = (0.5, 0.3, 0.2)
MOST_GPUS, MOST_JOBS_PER_GPU = 1.6, 1.4  # of a randomised instance, as multiples of its level's


@kernel
def generate(state: State, level: Record, randomised: bool, rng: Rng) -> None:
    """A randomised instance also draws its size, its deadlines' tightness and whether jobs arrive over time."""
    pool = state.pool
    pool.gpus, pool.jobs = level.gpus, level.jobs
    looseness, arrival_spread = 0.8, level.arrival_spread
    if randomised:
        pool.gpus = max(1, round(level.gpus * between(rng, 0.6, MOST_GPUS)))
        pool.jobs = max(1, round(pool.gpus * level.jobs / level.gpus * between(rng, 0.6, MOST_JOBS_PER_GPU)))
        looseness = between(rng, 0.6, 1.1)
        if uniform(rng) < 0.2:
            arrival_spread = uniform(rng)
            looseness *= 1.0 - 0.7 * arrival_spread

    total_speed = largest_vram = 0.0
    for index in range(pool.gpus):
        gpu = state.gpus[index]
        gpu.vram, gpu.speed, gpu.cost = GPU_TYPES[integer(rng, 2 if index == 0 else 0, 3)]
        total_speed += gpu.speed
        largest_vram = max(largest_vram, gpu.vram)
    sizes_that_fit = 0
    for vram in JOB_VRAMS:
        sizes_that_fit += vram <= largest_vram

    total_work = 0.0
    for job in state.jobs[: pool.jobs]:
        job.work = integer(rng, 2, 14)
        job.vram = JOB_VRAMS[weighted(rng, JOB_VRAM_WEIGHTS, sizes_that_fit)]
        job.priority = weighted(rng, PRIORITY_WEIGHTS, 3)
        total_work += job.work

    horizon = total_work / total_speed
    mean_gap = arrival_spread * horizon / pool.jobs
    clock, pool.tick_limit = 0.0, 0
    for job in state.jobs[: pool.jobs]:
        job.arrival = int(clock)
        job.deadline = job.arrival + math.ceil(job.work / 1.5 + between(rng, 0.0, looseness) * horizon)
        pool.tick_limit = max(pool.tick_limit, job.deadline + 1)
        if mean_gap > 0:
            clock -= mean_gap * math.log(1.0 - uniform(rng))


@kernel
def load(state: State, world: World, window: Record, randomised: bool, rng: Rng) -> None:
    """A randomised copy stretches or squeezes the gaps between arrivals, and so the load, by up to 2.7 times.

    Where all jobs are there from the start, it moves the deadlines instead, by a quarter as much.
    """
    pool = state.pool
    pool.gpus, pool.jobs = window["gpus"], window["jobs"]
    for index in range(pool.gpus):
        gpu, row = state.gpus[index], world.gpus[window["first_gpu"] + index]
        gpu.vram, gpu.speed, gpu.cost = row["vram"], row["speed"], row["cost"]
    stretch = math.expm1(between(rng, -1.0, 1.0)) if randomised else 0.0
    all_at_once = world.jobs[window["first_job"] + pool.jobs - 1]["arrival"] == window["first_tick"]
    longest_delay = 0
    for index in range(pool.jobs):
        job, row = state.jobs[index], world.jobs[window["first_job"] + index]
        job.vram, job.work, job.priority = row["vram"], row["work"], row["priority"]
        arrival = row["arrival"] - window["first_tick"]
        deadline = row["deadline"] - window["first_tick"]
        delay = int(stretch * (deadline / 4 if all_at_once else arrival))
        job.arrival, job.deadline = arrival + (0 if all_at_once else delay), deadline + delay
        longest_delay = max(longest_delay, delay)
    pool.tick_limit = window["tick_limit"] + longest_delay
