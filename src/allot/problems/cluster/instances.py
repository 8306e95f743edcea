"""Put an episode's jobs into a state: a generated workload, or a window of a user's log."""

import math

from allot.envs.kernels import Record, Rng, between, integer, kernel, normal, uniform
from allot.problems.cluster.state import DAY, State, World, size_class

USUAL_LIMITS = (300.0, 1800.0, 3600.0, 4 * 3600.0, 12 * 3600.0, DAY, 3 * DAY)
# The mean and the spread of the logarithm of a run time: trials and crashes, and real work.
SHORT_SHARE, SHORT, LONG = 0.4, (4.0, 1.2), (8.0, 1.2)
BURST_SHARE, BURST_GAP = 0.4, 20.0


@kernel
def generate(state: State, world: World, load: float, randomised: bool, rng: Rng) -> None:
    """Sizes are mostly powers of two, arrivals come in bursts and by day, and users round their limits well up."""
    state.pool.jobs = world.episode_jobs
    largest_class = size_class(world.capacity)
    mean_size = 0.0
    for power in range(largest_class + 1):
        mean_size += min(1 << power, world.capacity) * (2 * (largest_class - power) + 1) / (largest_class + 1) ** 2
    mean_run = SHORT_SHARE * _lognormal_mean(SHORT) + (1 - SHORT_SHARE) * _lognormal_mean(LONG)
    load *= math.exp(between(rng, -0.4, 0.4)) if randomised else 1.0
    mean_gap = mean_size * mean_run / (world.capacity * load) / (1 - BURST_SHARE)

    clock = between(rng, 0.0, DAY)
    for job in state.jobs[: state.pool.jobs]:
        job.size = min(1 << min(integer(rng, 0, largest_class), integer(rng, 0, largest_class)), world.capacity)
        if uniform(rng) < 0.2:
            job.size = integer(rng, job.size // 2 + 1, job.size)
        centre, spread = SHORT if uniform(rng) < SHORT_SHARE else LONG
        job.run = min(math.ceil(math.exp(centre + spread * normal(rng))), USUAL_LIMITS[-1])
        feared, job.estimate = job.run * math.exp(abs(1.5 * normal(rng))), USUAL_LIMITS[-1]
        for limit in USUAL_LIMITS:
            if feared <= limit < job.estimate:
                job.estimate = limit
        job.submit = math.floor(clock)
        if uniform(rng) < BURST_SHARE:
            clock += between(rng, 0.0, BURST_GAP)
            continue
        while True:  # arrivals at the rate of the busiest hour, thinned to this hour's
            clock -= mean_gap / 1.7 * math.log(1.0 - uniform(rng))
            if 1.7 * uniform(rng) < 1.0 - 0.7 * math.cos(2 * math.pi * clock / DAY):
                break


@kernel
def _lognormal_mean(shape: tuple[float, float]) -> float:
    return math.exp(shape[0] + shape[1] ** 2 / 2)


@kernel
def load(state: State, world: World, window: Record, randomised: bool, rng: Rng) -> None:
    """A randomised copy changes all run times by up to 1.6 times, and each by chance, so that none is memorised."""
    state.pool.jobs = window["jobs"]
    common = between(rng, -0.5, 0.5)
    for index in range(state.pool.jobs):
        job, row = state.jobs[index], world.log[window["first_job"] + index]
        stretch = math.exp(common + 0.4 * normal(rng)) if randomised else 1.0
        job.submit, job.size = row["submit"], row["size"]
        job.run, job.estimate = stretch * row["run"], stretch * row["estimate"]
