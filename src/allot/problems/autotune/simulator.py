"""The dynamics of a batching server, request by request.

Action: hold, or turn one knob one step: the batch size, how long a part-filled batch may wait, or the workers.
Reward: requests served within the latency target, less the workers' cost.
End: after the episode's steps.

A request that has queued past the timeout is shed. Without that, an overloaded server finishes everything late.
"""

import math

import numpy as np

from allot.envs.kernels import Record, Rng, kernel, write
from allot.envs.knobs import observe_knobs, turn
from allot.problems.autotune.instances import draw_request, start_arrivals
from allot.problems.autotune.state import (
    ARRIVALS,
    BATCH,
    ITEM_SECONDS,
    KNOBS,
    RECENT,
    USUAL,
    WAIT,
    WORKERS,
    State,
    World,
)

METRICS = ("on_time", "mean_workers", "utilisation")
SET_ALL = 1 + 2 * len(KNOBS)  # moves from here on set all knobs at once; only rules may


@kernel
def value(state: State, world: World, knob: int) -> float:
    return world.values[knob, state.positions[knob]]


@kernel
def set_all(world: World, batch: int, wait: int, workers: int) -> int:
    return SET_ALL + (workers * world.sizes[WAIT] + wait) * world.sizes[BATCH] + batch


@kernel
def reset(state: State, world: World, ticket: Record, rng: Rng) -> None:
    server = state.server
    start_arrivals(server, world, ticket, rng)
    server.step = server.head = server.queued = server.cooldown = 0
    server.clock = server.arrived = server.served = server.missed = server.smoothed = 0.0
    server.booked_seconds = server.busy_seconds = server.paid_seconds = 0.0
    state.signals[:] = 0.0
    state.signals[ITEM_SECONDS] = server.item_seconds = world.item_seconds
    for knob in range(len(KNOBS)):
        state.positions[knob] = world.defaults[knob]
    for worker in state.workers:
        worker.free_at = worker.ready_at = 0.0
        worker.on_time = worker.late = 0


@kernel
def observe(state: State, world: World, context: np.ndarray, candidates: np.ndarray, moves: np.ndarray) -> None:
    """Only what a real server could log: a request's size shows once it has been served."""
    observe_knobs(state.signals, state.positions, world.sizes, context, moves)


@kernel
def step(state: State, world: World, move: int, rng: Rng) -> tuple[float, bool]:
    server, signals = state.server, state.signals
    start, end = server.step * world.step_seconds, (server.step + 1) * world.step_seconds
    workers = _turn_knobs(state, world, move, start)
    arrived, served, missed, busy = server.arrived, server.served, server.missed, server.busy_seconds
    _serve_until(state, world, end, rng)

    paid, ready, starting = workers * world.step_seconds, 0.0, 0
    server.busy_seconds = server.booked_seconds
    for index, worker in enumerate(state.workers):
        if index >= workers:  # let go, but paid until its last batch is done
            paid += min(max(worker.free_at - start, 0.0), world.step_seconds) * (worker.on_time + worker.late > 0)
        else:
            ready += min(max(end - worker.ready_at, 0.0), world.step_seconds)
            starting += worker.ready_at > end
        if worker.free_at <= end:
            _collect(server, worker)
        elif worker.on_time + worker.late:
            server.busy_seconds -= worker.free_at - end  # the rest of a running batch is not known yet
    server.paid_seconds += paid
    server.step += 1
    arrived, missed = server.arrived - arrived, server.missed - missed
    reward = server.served - served - world.worker_cost * paid

    recent = signals[RECENT] + (arrived - signals[RECENT]) / min(server.step, 4)
    usual = signals[USUAL] + (arrived - signals[USUAL]) / min(server.step, 30)
    oldest = (end - state.queue[server.head].time) / world.timeout_seconds if server.queued else 0.0
    utilisation = min(max(server.busy_seconds - busy, 0.0) / max(ready, 1e-9), 1.0)
    write(signals, (arrived, recent, usual, server.queued, oldest, utilisation, missed, starting, server.item_seconds))
    moment = state.history[server.step - 1]
    moment.arrivals, moment.missed, moment.reward = arrived, missed, reward
    moment.batch, moment.wait, moment.workers = value(state, world, BATCH), value(state, world, WAIT), workers
    return reward, server.step == server.steps


@kernel
def potential(state: State, world: World) -> float:
    """Requests in the server count as served until they are missed."""
    return state.server.arrived - state.server.served - state.server.missed


@kernel
def control_variate(state: State, world: World) -> float:
    """About what the step's arrivals are worth when served well. No action changes it."""
    return state.signals[ARRIVALS] * (1.0 - world.worker_cost * (world.item_seconds + world.batch_seconds))


@kernel
def report(state: State, world: World, metrics: np.ndarray) -> float:
    server = state.server
    on_time = server.served / (server.served + server.missed) if server.served + server.missed else 1.0
    workers = server.paid_seconds / (server.steps * world.step_seconds)
    write(metrics, (on_time, workers, server.busy_seconds / server.paid_seconds))
    return on_time


@kernel
def _turn_knobs(state: State, world: World, move: int, now: float) -> int:
    """Returns the number of workers. An illegal move holds."""
    before = int(value(state, world, WORKERS))
    if move >= SET_ALL:
        rest, state.positions[BATCH] = divmod(move - SET_ALL, world.sizes[BATCH])
        state.positions[WORKERS], state.positions[WAIT] = divmod(rest, world.sizes[WAIT])
    else:
        turn(state.positions, move)
    workers = int(value(state, world, WORKERS))
    if move < SET_ALL or state.server.step:  # a rule's first setting is in place from the start
        for worker in state.workers[before:workers]:
            if worker.on_time + worker.late == 0:
                worker.free_at = worker.ready_at = now + world.start_seconds
    return workers


@kernel
def _serve_until(state: State, world: World, end: float, rng: Rng) -> None:
    """A free worker takes a batch as soon as it is full, or its oldest request has waited long enough."""
    server, queue = state.server, state.queue
    batch, wait = int(value(state, world, BATCH)), value(state, world, WAIT)
    workers = state.workers[: int(value(state, world, WORKERS))]
    worker = _first_free(workers)
    while True:
        due = math.inf
        if server.queued:
            due = max(worker.free_at, server.clock, queue[server.head].time + wait * (server.queued < batch))
        server.clock = min(due, server.next_time, end)
        if _drop_expired(state, world):
            continue
        if server.clock == end:
            return
        if server.next_time <= due:
            _admit(state)
            draw_request(server, world, rng)
        else:
            _start_batch(state, world, worker, min(batch, server.queued))
            worker = _first_free(workers)


@kernel
def _first_free(workers: np.ndarray) -> Record:
    first = 0
    for index in range(len(workers)):
        if workers[index].free_at < workers[first].free_at:
            first = index
    return workers[first]


@kernel
def _admit(state: State) -> None:
    server = state.server
    server.arrived += 1
    if server.queued == len(state.queue):  # far more than all workers could serve in time
        server.missed += 1
        return
    request = state.queue[(server.head + server.queued) % len(state.queue)]
    request.time, request.size = server.next_time, server.next_size * server.bulk
    server.queued += 1


@kernel
def _drop_expired(state: State, world: World) -> bool:
    server, before = state.server, state.server.queued
    while server.queued and server.clock - state.queue[server.head].time > world.timeout_seconds:
        server.head, server.queued = (server.head + 1) % len(state.queue), server.queued - 1
        server.missed += 1
    return server.queued < before


@kernel
def _start_batch(state: State, world: World, worker: Record, count: int) -> None:
    server, queue = state.server, state.queue
    _collect(server, worker)
    seconds = world.batch_seconds
    for place in range(count):
        seconds += world.item_seconds * queue[(server.head + place) % len(queue)].size
    worker.free_at = server.clock + seconds
    server.booked_seconds += seconds
    for place in range(count):
        worker.on_time += worker.free_at - queue[(server.head + place) % len(queue)].time <= world.target_seconds
    worker.late, worker.item_seconds = count - worker.on_time, (seconds - world.batch_seconds) / count
    server.head, server.queued = (server.head + count) % len(queue), server.queued - count


@kernel
def _collect(server: Record, worker: Record) -> None:
    """A batch counts only once it is done."""
    count = worker.on_time + worker.late
    server.item_seconds += (worker.item_seconds - server.item_seconds) * count / (count + 100)
    server.served += worker.on_time
    server.missed += worker.late
    worker.on_time = worker.late = 0
