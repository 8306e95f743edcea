"""What a policy sees: the pool, and one candidate for deferring and for each distinct legal placement.

Only jobs that have arrived count. Times are in units of a typical run and rewards in units of a job's worth.
"""

import math
from typing import NamedTuple

import numpy as np

from allot.envs.kernels import Record, bound, kernel, write
from allot.problems.scheduling.simulator import placement, ticks_needed, worth
from allot.problems.scheduling.state import DEFER, FREE, State, World

# In the order in which they are written below. Each is shifted and scaled to lie near -1 to 1.
CONTEXT = (
    "free_gpus",
    "free_speed",
    "viable_jobs",
    "hopeless_jobs",
    "viable_worth",
    "peak_load",
    "horizon",
    "next_free",
    "backlog",
    "long_runs",
    "per_gpu",
    "per_run",
    "running_cost",
    "jobs_arrive_over_time",
    "usual_load",
    "recent_load",
)
FEATURES = (
    "is_deferral",
    "finishes",
    "gain",
    "gain_per_tick",
    "ticks_held",
    "log_work",
    "slack",
    "last_chance",
    "slack_elsewhere",
    "hopeless_elsewhere",
    "lost_to_rounding",
    "vram_used",
    "gpu_speed",
    "worth",
    "reach",
    "load_by_deadline",
    "later_load",
    "better_work_due",
    "better_work",
    "worth_lost",
    "just_arrived",
    "place_by_deadline",
    "arrivals_while_running",
    "time_to_deadline",
)
HOPELESS = -1e18  # the slack of a job on a GPU that is too small
DEEPEST = 2048  # jobs of the queue that are looked at, so that a decision's cost has a bound


class Scales(NamedTuple):
    """What features are multiplied by. A division for each feature of each candidate would double their cost."""

    per_run: float  # the ticks of a typical run
    per_reward: float
    per_speed: float  # of all GPUs together
    per_work: float  # of all jobs that can still finish
    per_pending: float
    log_arrival_rate: float  # jobs a tick and GPU


class Rivals(NamedTuple):
    """The other jobs that can still finish. A better one is worth more for each unit of work."""

    better_work: float
    better_work_due: float  # no later than this job
    lost_worth: float  # of those that must start before this job could end


@kernel
def observe(state: State, world: World, context: np.ndarray, candidates: np.ndarray, moves: np.ndarray) -> None:
    scales = _describe_pool(state, world, context)
    kinds = _list_free_kinds(state)
    moves[0] = DEFER
    candidates[0, :] = 0.0
    candidates[0, 0] = 2.0

    # Placements that finish fill the slots from the front, earliest deadline first. One that cannot finish only
    # keeps a GPU from idling: it takes a slot from the back while any is left, and none where idling is free.
    front, back = 1, len(moves)
    for place in range(_depth(state)):
        job = state.jobs[state.queue[place]]
        if front == len(moves):
            break
        if place and _alike(job, state.jobs[state.queue[place - 1]]):
            continue
        rivals, described = Rivals(0.0, 0.0, 0.0), False
        for gpu_index in state.free_kinds[:kinds]:
            gpu = state.gpus[gpu_index]
            ticks = float(ticks_needed(job, gpu))
            finishes = ticks <= state.outlook[place].room
            has_slot = (front < back) & (world.rewards.idle != 0) | finishes & (front < len(moves))
            if has_slot & (gpu.vram >= job.vram):
                if not described:
                    rivals, described = _rivals(state, place), True
                slot = front if finishes else back - 1
                front, back = front + finishes, back - (not finishes)
                moves[slot] = placement(state, state.queue[place], gpu_index)
                _describe_placement(state, world, scales, rivals, place, gpu_index, ticks, candidates[slot])
    bound(context)
    bound(candidates[:front])
    bound(candidates[max(front, back) :])


@kernel
def _depth(state: State) -> int:
    return min(state.pool.pending, DEEPEST)


@kernel
def _describe_pool(state: State, world: World, context: np.ndarray) -> Scales:
    pool, rewards = state.pool, world.rewards
    speed = free_speed = cost = backlog = long_runs = 0.0
    next_free = math.inf
    for gpu in state.gpus[: pool.gpus]:
        speed += gpu.speed
        cost += gpu.cost
        gpu.busy_for = max(gpu.free_at - pool.tick, 0)
        if gpu.job == FREE:
            free_speed += gpu.speed
        else:
            backlog += gpu.busy_for
            long_runs += state.jobs[gpu.job].log_work - pool.usual_log_work
            next_free = min(next_free, gpu.busy_for)

    viable, work, total_worth, horizon = 0, 0.0, 0.0, 0.0
    for place in range(_depth(state)):
        outlook = state.outlook[place]
        _look_ahead(state, world, state.jobs[state.queue[place]], outlook)
        work += outlook.work
        outlook.load = work * outlook.per_capacity
        if outlook.slack >= 0:
            viable += 1
            total_worth += outlook.worth
            horizon = outlook.room
    peak_load = 0.0
    for place in range(_depth(state) - 1, -1, -1):
        outlook = state.outlook[place]
        outlook.later_load = peak_load
        peak_load = max(peak_load, outlook.load * (outlook.slack >= 0))

    per_gpu, per_reward = 1.0 / pool.gpus, 1.0 / rewards.unit
    run = max(math.exp(pool.usual_log_work) / (speed * per_gpu), 1.0)
    per_run = 1.0 / run
    # Where everything came at once there is no sign of more to come.
    log_arrival_rate, usual_load, recent_load = -30.0, 0.0, 0.0
    if pool.usual_gap > 0:
        quiet = pool.tick - pool.last_arrival
        log_arrival_rate = -math.log((pool.usual_gap + quiet / 16 + 1) * pool.gpus)
        usual_load = log_arrival_rate + math.log(run)
        recent_load = -math.log((pool.recent_gap + quiet / 4 + 1) * pool.gpus * per_run)
    write(
        context,
        (
            2.0 - 2.0 * pool.running * per_gpu,
            2.0 * free_speed / speed,
            0.5 * viable * per_gpu,
            (_depth(state) - viable) * per_gpu,
            0.5 * total_worth * per_gpu * per_reward,
            2.0 * peak_load,
            0.5 * horizon * per_run,
            2.0 * next_free * per_run if pool.running else 0.0,
            2.0 * backlog * per_gpu * per_run,
            long_runs * per_gpu,
            2.0 * per_gpu,
            2.0 * per_run,
            8.0 * (cost * per_gpu + rewards.idle) * run * per_reward,
            pool.usual_gap > 0,
            0.5 * usual_load,
            0.5 * recent_load,
        ),
    )
    return Scales(
        per_run, per_reward, 1.0 / speed, 1.0 / max(work, 1e-9), 1.0 / max(_depth(state), 1), log_arrival_rate
    )


@kernel
def _look_ahead(state: State, world: World, job: Record, outlook: Record) -> None:
    """How the job would fare on each GPU once that is free, were it alone."""
    pool = state.pool
    room = float(min(job.deadline + 1, pool.tick_limit) - pool.tick)
    best = second = HOPELESS
    best_gpu, reach, capacity, top_speed = 0, 0.0, 0.0, 0.0
    for index in range(pool.gpus):
        gpu = state.gpus[index]
        fits, usable = gpu.vram >= job.vram, room - gpu.busy_for
        slack = usable - ticks_needed(job, gpu) if fits else HOPELESS
        capacity += gpu.speed * max(usable, 0.0)
        reach += gpu.speed * (slack >= 0)
        top_speed = max(top_speed, gpu.speed * fits)
        best_gpu = index if slack > best else best_gpu
        second, best = max(second, min(best, slack)), max(best, slack)
    outlook.room, outlook.slack, outlook.second_slack, outlook.best_gpu = room, best, second, best_gpu
    outlook.reach, outlook.per_capacity = reach, 1.0 / max(capacity, 1e-9)
    outlook.shortest_run = job.work / max(top_speed, 1e-9)
    outlook.worth = worth(job, world.rewards)
    outlook.density = outlook.worth / max(job.work, 1e-9)
    outlook.work = job.work * (best >= 0)


@kernel
def _list_free_kinds(state: State) -> int:
    """List the first free GPU of each kind, and return how many there are."""
    kinds = 0
    for index in range(state.pool.gpus):
        if state.gpus[index].job == FREE:
            new = True
            for listed in state.free_kinds[:kinds]:
                new &= state.gpus[listed].kind != state.gpus[index].kind
            state.free_kinds[kinds] = index
            kinds += new
    return kinds


@kernel
def _alike(job: Record, other: Record) -> bool:
    same_needs = (job.work == other.work) & (job.vram == other.vram)
    return same_needs & (job.deadline == other.deadline) & (job.priority == other.priority)


@kernel
def _rivals(state: State, place: int) -> Rivals:
    own = state.outlook[place]
    better_work = better_work_due = lost_worth = 0.0
    for other_place in range(_depth(state)):
        rival = state.outlook[other_place]
        if other_place == place:
            better_work_due = better_work
        else:
            better_work += rival.work * (rival.density > own.density)
            lost_worth += rival.worth * ((rival.slack >= 0) & (rival.slack < own.shortest_run))
    return Rivals(better_work, better_work_due, lost_worth)


@kernel
def _describe_placement(
    state: State,
    world: World,
    scales: Scales,
    rivals: Rivals,
    place: int,
    gpu_index: int,
    ticks: float,
    row: np.ndarray,
) -> None:
    job, outlook, gpu = state.jobs[state.queue[place]], state.outlook[place], state.gpus[gpu_index]
    slack = outlook.room - ticks
    finishes = slack >= 0
    held = max(min(ticks, outlook.room), 1.0)
    gain = (outlook.worth * finishes - (gpu.cost + world.rewards.idle) * held) * scales.per_reward
    slack_elsewhere = outlook.second_slack if outlook.best_gpu == gpu_index else outlook.slack
    log_arrivals = job.log_work - gpu.log_speed + scales.log_arrival_rate  # while it runs, for each GPU
    write(
        row,
        (
            0.0,  # is this the deferral?
            2.0 * finishes,
            2.0 * gain,
            gain / (held * scales.per_run),
            2.0 * held * scales.per_run - 2.0,
            job.log_work - state.pool.usual_log_work,
            2.0 * slack * scales.per_run,
            2.0 * (slack == 0),
            2.0 * slack_elsewhere * scales.per_run,
            2.0 * (slack_elsewhere < 0),
            8.0 * (1.0 - job.work / (ticks * gpu.speed)),  # lost to rounding up
            3.0 * job.vram / max(gpu.vram, 1e-9) - 1.5,
            3.0 * (gpu.speed * state.pool.gpus * scales.per_speed - 1.0),
            12.0 * (outlook.worth * scales.per_reward - 1.0),
            2.0 * outlook.reach * scales.per_speed - 1.0,
            3.0 * (outlook.load - 1.0),
            3.0 * (outlook.later_load - 1.0),
            3.0 * ((rivals.better_work_due + job.work) * outlook.per_capacity - 0.5),
            3.0 * rivals.better_work * scales.per_work - 1.0,
            rivals.lost_worth * scales.per_reward,
            1.0 * (state.pool.tick == job.arrival) * (state.pool.tick > 0),
            3.0 * place * scales.per_pending - 1.5,
            0.5 * log_arrivals,
            0.5 * outlook.room * scales.per_run,
        ),
    )
