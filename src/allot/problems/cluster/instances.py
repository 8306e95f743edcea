"""Put an episode's jobs into a state: a generated workload, or a stretch of a user's log."""

import math

import numpy as np

from allot.envs.kernels import Record, Rng, between, integer, kernel, normal, uniform
from allot.problems.cluster.queue import MOST_JOBS, sort
from allot.problems.cluster.state import DAY, WEEK, State, World, size_class

USUAL_LIMITS = (300.0, 1800.0, 3600.0, 4 * 3600.0, 12 * 3600.0, DAY, 3 * DAY)
# The mean and the spread of the logarithm of a run time: trials and crashes, and real work.
SHORT_SHARE, SHORT, LONG = 0.4, (4.0, 1.2), (8.0, 1.2)
BURST_SHARE, BURST_GAP = 0.4, 20.0
SLOWEST_PACE, FASTEST_PACE = 0.95, 1.15
MOST_PARTITIONS, TIME_STEPS = 2**6, 2**23  # with a job's number, they fit the 53 bits of a float
MOST_LEFT_QUEUED = 512  # before a window for training, so that an overloaded log does not fill the memory


@kernel
def generate(state: State, world: World, load: float, randomised: bool, rng: Rng) -> None:
    """Sizes are mostly powers of two, arrivals come in bursts and by day, and users round their limits well up."""
    state.pool.jobs, capacity = world.episode_jobs, world.capacities[0]
    largest_class = size_class(capacity)
    mean_size = 0.0
    for power in range(largest_class + 1):
        mean_size += min(1 << power, capacity) * (2 * (largest_class - power) + 1) / (largest_class + 1) ** 2
    mean_run = SHORT_SHARE * _lognormal_mean(SHORT) + (1 - SHORT_SHARE) * _lognormal_mean(LONG)
    load *= math.exp(between(rng, -0.4, 0.4)) if randomised else 1.0
    mean_gap = mean_size * mean_run / (capacity * load) / (1 - BURST_SHARE)

    clock = between(rng, 0.0, DAY)
    for job in state.jobs[: state.pool.jobs]:
        job.size = min(1 << min(integer(rng, 0, largest_class), integer(rng, 0, largest_class)), capacity)
        if uniform(rng) < 0.2:
            job.size = integer(rng, job.size // 2 + 1, job.size)
        centre, spread = SHORT if uniform(rng) < SHORT_SHARE else LONG
        job.run = min(math.ceil(math.exp(centre + spread * normal(rng))), USUAL_LIMITS[-1])
        feared, job.estimate = job.run * math.exp(abs(1.5 * normal(rng))), USUAL_LIMITS[-1]
        for limit in USUAL_LIMITS:
            if feared <= limit < job.estimate:
                job.estimate = limit
        job.submit, job.start, job.scored = math.floor(clock), math.inf, True
        job.user = job.partition = 0
        if uniform(rng) < BURST_SHARE:
            clock += between(rng, 0.0, BURST_GAP)
            continue
        while True:  # arrivals at the rate of the busiest hour, thinned to this hour's
            clock -= mean_gap / 1.7 * math.log(1.0 - uniform(rng))
            if 1.7 * uniform(rng) < 1.0 - 0.7 * math.cos(2 * math.pi * clock / DAY):
                break
    state.pool.opens = state.jobs[0].submit


@kernel
def _lognormal_mean(shape: tuple[float, float]) -> float:
    return math.exp(shape[0] + shape[1] ** 2 / 2)


@kernel
def load(state: State, world: World, window: Record, randomised: bool, rng: Rng) -> None:
    """The stretch begins with the jobs that today's way has left running or queued. The queued ones are scored too,
    or an order could gain at their expense.

    A randomised copy moves each user's jobs later by some weeks, round to the start, so that none is memorised. If it
    is learned from, its jobs also come somewhat faster or slower, since the load of a later month will differ.
    """
    pool, log, end = state.pool, world.log, window.first_job + window.jobs
    pool.opens = log[window.first_job].submit
    span, salt = log[end - 1].submit - pool.opens + 1.0, integer(rng, 1, 2**30) if randomised else 0
    pace = between(rng, SLOWEST_PACE, FASTEST_PACE) if randomised and not window.is_judged else 1.0
    count = queued = 0
    for index in range(window.first_left_over, end):
        row, rank = log[index], 0
        if index >= window.first_job:
            rank = int((_submit(row, pool.opens, span, salt) - pool.opens) / span * (TIME_STEPS - 2)) + 1
        elif row.start_today + row.run <= pool.opens:
            continue
        elif row.start_today >= pool.opens:
            queued += 1
            if window.for_training and queued > MOST_LEFT_QUEUED:
                continue
        state.scratch[count] = (row.partition * TIME_STEPS + rank) * MOST_JOBS + index
        count += 1
    if randomised or len(world.capacities) > 1:
        sort(state.scratch[:count])

    pool.jobs = count
    for place in range(count):
        job = state.jobs[place]
        job.row = int(state.scratch[place]) % MOST_JOBS
        row = log[job.row]
        job.run, job.estimate, job.size = row.run, row.estimate, row.size
        job.user, job.partition = row.user, row.partition
        job.submit = row.submit
        if randomised and job.row >= window.first_job:
            job.submit = pool.opens + (_submit(row, pool.opens, span, salt) - pool.opens) / pace
        job.scored = job.row >= window.first_job or row.start_today >= pool.opens
        job.start = math.inf if job.scored else row.start_today
        if place and state.jobs[place - 1].partition == job.partition:  # the sort went by rounded times
            job.submit = max(job.submit, state.jobs[place - 1].submit)


@kernel
def _submit(row: Record, opens: float, span: float, salt: int) -> float:
    """Whole weeks keep the rhythm of the week. In a short stretch, users move by days or by less."""
    if not salt:
        return row.submit
    unit = WEEK if span >= 6 * WEEK else DAY if span >= 6 * DAY else span / 6
    mixed = np.uint64((row.group + 1) * salt % 2_147_483_647 * 48_271 % 2_147_483_647)
    return opens + (row.submit - opens + unit * (mixed % np.uint64(3))) % span
