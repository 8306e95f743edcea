"""Where requests come from: a generator, or a stretch of a user's file."""

import math

from allot.envs.kernels import Record, Rng, between, kernel, normal, uniform
from allot.problems.autotune.state import BURSTY, DAILY, LEVELS, World

SIZE_SPREAD = 0.5  # of the logarithm of a generated request's size
DAILY_SWING = 0.85
BURST_STEPS, CALM_STEPS = 20, 80  # on average


@kernel
def start_arrivals(server: Record, world: World, ticket: Record, rng: Rng) -> None:
    """Randomised requests come half to three times as fast, and larger or smaller. Those of a file are also thinned."""
    server.level, server.steps, server.next_time = ticket.level, world.episode_steps, 0.0
    factor = 2.0 ** between(rng, -1.0, 1.6) if ticket.randomised else 1.0
    server.bulk = 2.0 ** between(rng, -0.7, 0.7) if ticket.randomised else 1.0
    if ticket.level < len(LEVELS):
        server.rate, server.phase = world.rate * factor * between(rng, 0.5, 1.5), between(rng, 0.0, 2 * math.pi)
        server.burst, server.burst_until = 0.0, 0.0
    else:
        window = world.windows[ticket.key]
        server.origin, server.last, server.pace = window.start, window.last, factor
        server.kept = between(rng, 0.5, 1.0) if ticket.randomised else 1.0
        server.steps = max(min(window.steps, round((window.last - window.start) / factor / world.step_seconds)), 1)
        low, high = 0, len(world.requests)
        while low < high:
            middle = (low + high) // 2
            low, high = (middle + 1, high) if world.requests[middle].time < window.start else (low, middle)
        server.cursor = low
    draw_request(server, world, rng)


@kernel
def draw_request(server: Record, world: World, rng: Rng) -> None:
    if server.level < len(LEVELS):
        server.next_time -= math.log(1.0 - uniform(rng)) / _rate_now(server, world, rng)
        server.next_size = math.exp(SIZE_SPREAD * (normal(rng) - SIZE_SPREAD / 2))
        return
    while server.kept < 1 and uniform(rng) > server.kept:
        server.cursor += 1
    server.next_time = math.inf
    if server.cursor < len(world.requests) and world.requests[server.cursor].time < server.last:
        request = world.requests[server.cursor]
        server.next_time, server.next_size = (request.time - server.origin) / server.pace, request.size
    server.cursor += 1


@kernel
def _rate_now(server: Record, world: World, rng: Rng) -> float:
    if server.level == DAILY:
        day = world.episode_steps * world.step_seconds
        return server.rate * (1.0 + DAILY_SWING * math.sin(server.phase + 2 * math.pi * server.next_time / day))
    if server.level == BURSTY:
        while server.next_time >= server.burst_until:
            server.burst = between(rng, 1.5, 3.5) if 0 < server.burst < 1 else 0.5
            steps = BURST_STEPS if server.burst > 1 else CALM_STEPS
            server.burst_until -= steps * world.step_seconds * math.log(1.0 - uniform(rng))
        return server.rate * server.burst
    return server.rate
