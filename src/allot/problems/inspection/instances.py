"""Put a lot and its wafers into a state: generated, or copied from a file's tables."""

import math

from allot.envs.kernels import Record, Rng, between, integer, kernel, normal, uniform
from allot.problems.inspection.state import (
    FAIL,
    FAILING,
    NO_DIE,
    PASS,
    PATTERNS,
    PRESENT,
    READS_FAIL,
    UNKNOWN,
    UNMEASURED,
    State,
    World,
)

LEVELS = ("warmup", "easy", "hard")
NONE, CENTRE, RING, EDGE, SCRATCH, CLUSTER, DONUT = range(len(PATTERNS))


@kernel
def start_lot(lot: Record, world: World, ticket: Record, rng: Rng) -> None:
    """Sensor errors and wafers with no pattern are absent in warmup, halved in easy and as set in hard."""
    difficulty = ticket.level / (len(LEVELS) - 1)
    lot.misses, lot.false_alarms = difficulty * world.misses, difficulty * world.false_alarms
    lot.value, lot.cost, lot.budget = world.value, world.cost, 1.0
    value_factor, cost_factor = 2.0 ** between(rng, -1.0, 1.0), 2.0 ** between(rng, -1.3, 1.3)
    if ticket.randomised and world.may_stop:
        lot.value, lot.cost = world.value * value_factor, world.cost * value_factor * cost_factor
    elif ticket.randomised:
        lot.budget = math.sqrt(value_factor)  # with no prices, the budget varies instead

    if len(world.lots):
        lot.first_wafer, lot.wafers = world.lots[ticket.key].first_wafer, world.lots[ticket.key].wafers
        return
    lot.wafers = world.lot_size
    lot.pattern = NONE if uniform(rng) < difficulty * world.no_pattern else integer(rng, CENTRE, DONUT)
    lot.background, lot.strength = between(rng, 0.01, 0.08), between(rng, 0.5, 0.95)
    lot.angle, lot.extent = between(rng, -math.pi, math.pi), between(rng, 0.7, 1.3)
    offset, bearing = 0.7 * math.sqrt(uniform(rng)), between(rng, -math.pi, math.pi)
    lot.x, lot.y = offset * math.cos(bearing), offset * math.sin(bearing)


@kernel
def fill_dies(state: State, world: World, rng: Rng) -> None:
    """The lot's next wafer. What the sensor will read is drawn now, so that every policy and rule meets the same."""
    lot, wafer = state.lot, state.wafer
    start, drift_x, drift_y = 0, 0.03 * normal(rng), 0.03 * normal(rng)
    wafer.height = wafer.width = world.size
    if len(world.lots):
        source = world.wafers[lot.first_wafer + lot.done]
        start, wafer.height, wafer.width = source.start, source.height, source.width
    wafer.dies = wafer.failing = 0
    for index in range(wafer.height * wafer.width):
        if len(world.lots):
            cell = int(world.cells[start + index])
        else:
            row, column = divmod(index, world.size)
            x, y = (2 * column + 1) / world.size - 1, (2 * row + 1) / world.size - 1
            cell = NO_DIE
            if x * x + y * y <= 1:
                chance = max(lot.background, lot.strength * _pattern_at(lot, x + drift_x, y + drift_y))
                cell = FAIL if uniform(rng) < chance else PASS
        bits = 0 if cell == NO_DIE else PRESENT
        if cell == FAIL:
            bits |= FAILING | (READS_FAIL if uniform(rng) >= lot.misses else 0)
        elif cell == PASS and uniform(rng) < lot.false_alarms:
            bits |= READS_FAIL
        elif cell == UNKNOWN:
            bits |= UNMEASURED
        state.dies[index] = bits
        wafer.dies += cell != NO_DIE
        wafer.failing += cell == FAIL


@kernel
def _pattern_at(lot: Record, x: float, y: float) -> float:
    """From 0 to 1, on a wafer of radius 1."""
    radius, across, along = math.sqrt(x * x + y * y), x - lot.x, y - lot.y
    if lot.pattern == CENTRE:
        distance = radius / 0.25
    elif lot.pattern == RING:  # all round the rim
        distance = max(1.0 - radius, 0.0) / 0.09
    elif lot.pattern == EDGE:  # at one place on the rim
        distance = math.hypot(x - math.cos(lot.angle), y - math.sin(lot.angle)) / 0.4
    elif lot.pattern == SCRATCH:
        cosine, sine = math.cos(lot.angle), math.sin(lot.angle)
        distance = max(abs(across * sine - along * cosine) / 0.03, abs(across * cosine + along * sine) / 0.7)
    elif lot.pattern == CLUSTER:
        distance = math.hypot(across, along) / 0.22
    elif lot.pattern == DONUT:
        distance = abs(radius - 0.45 * lot.extent) / 0.1
    else:
        return 0.0
    return 1.0 / (1.0 + (distance / lot.extent) ** 6)
