"""The dynamics of wafer inspection.

Action: probe the unprobed dies of a tile, or stop and go on to the lot's next wafer.
Reward: the value of each failure caught, less the cost of each probe.
End: the lot's last wafer is stopped, out of budget or fully probed.
"""

import numpy as np

from allot.envs.kernels import Record, Rng, kernel, write
from allot.problems.inspection.instances import fill_dies, start_lot
from allot.problems.inspection.layout import CLOSED, NO_TILE, lay_out, set_key, surroundings
from allot.problems.inspection.state import FAILING, PRESENT, PRIOR, PROBED, READS_FAIL, STOP, UNMEASURED, State, World

METRICS = ("catch_rate", "probes", "escapes", "net_value")
USUAL_YIELD = 0.25  # a rough count of failures for each probe; it steadies learning and changes no result


@kernel
def reset(state: State, world: World, ticket: Record, rng: Rng) -> None:
    lot = state.lot
    start_lot(lot, world, ticket, rng)
    lot.done = 0
    lot.probes = lot.caught = lot.escapes = lot.catch_rates = 0.0
    _start_wafer(state, world, rng)


@kernel
def step(state: State, world: World, move: int, rng: Rng) -> tuple[float, bool]:
    """A move that is not offered stops the wafer."""
    lot, wafer = state.lot, state.wafer
    if move > STOP:
        probes, caught = wafer.probes, wafer.caught
        _probe(state, move - 1)
        reward = lot.value * (wafer.caught - caught) - lot.cost * (wafer.probes - probes)
        if wafer.probes < wafer.budget:
            return reward, False
    else:
        reward = 0.0
    lot.probes += wafer.probes
    lot.caught += wafer.caught
    lot.escapes += wafer.failing - wafer.caught
    lot.catch_rates += wafer.caught / wafer.failing if wafer.failing else 1.0
    lot.done += 1
    if lot.done < lot.wafers:
        _start_wafer(state, world, rng)
    return reward, lot.done == lot.wafers


@kernel
def stage(state: State) -> int:
    """Each wafer is judged alone. Discounting across wafers would pay a policy for hurrying on to the next."""
    return state.lot.done


@kernel
def potential(state: State, world: World) -> float:
    """With a fixed budget, a probe spent here is one not spent elsewhere."""
    return 0.0 if world.may_stop else USUAL_YIELD * (state.wafer.budget - state.wafer.probes)


@kernel
def report(state: State, world: World, metrics: np.ndarray) -> float:
    lot = state.lot
    catch_rate = lot.catch_rates / lot.wafers
    write(metrics, (catch_rate, lot.probes, lot.escapes, lot.value * lot.caught - lot.cost * lot.probes))
    return catch_rate


@kernel
def _start_wafer(state: State, world: World, rng: Rng) -> None:
    lot, wafer = state.lot, state.wafer
    earlier_shape = wafer.height, wafer.width
    wafer.earlier_rate = (wafer.fails + 4 * PRIOR) / (wafer.probes + 4) if lot.done else PRIOR
    fill_dies(state, world, rng)
    lay_out(state, world, world.carry if lot.done and earlier_shape == (wafer.height, wafer.width) else 0.0)
    budget = lot.budget * (world.budget * wafer.dies if world.budget < 1 else world.budget)
    wafer.budget = min(max(round(budget), 1), wafer.dies)
    wafer.probes = wafer.fails = wafer.caught = wafer.moves = 0
    wafer.last_tile, wafer.recent, wafer.lately = NO_TILE, PRIOR, PRIOR


@kernel
def _probe(state: State, tile_index: int) -> None:
    wafer, tile = state.wafer, state.tiles[tile_index]
    wafer.moves += 1
    wafer.last_tile, tile.probed_at = tile_index, wafer.moves
    probes, fails = _read_dies(state, tile_index, 0)
    if probes == 0:  # `solve` books dies whose results it cannot know
        _read_dies(state, tile_index, UNMEASURED)
    if tile.left == 0:
        set_key(state, tile, CLOSED)
    if probes == 0:
        return

    wafer.fails += fails
    wafer.recent += (fails / probes - wafer.recent) / 8
    wafer.lately += (fails / probes - wafer.lately) / 32
    region = state.regions[tile.region]
    for area in (region, state.bands[region.band]):
        area.probes += probes
        area.fails += fails
    weight, failed = probes / wafer.side**2, fails / wafer.side**2
    own_row, own_column = divmod(tile_index, wafer.columns)
    top, bottom, left, right = surroundings(wafer, tile_index)
    for row in range(top, bottom):
        for column in range(left, right):
            other, squared = (
                state.tiles[row * wafer.columns + column],
                (row - own_row) ** 2 + (column - own_column) ** 2,
            )
            near, wide = 1.0 if squared <= 1 else 0.6 * (squared == 2), 1.0 - squared / 20
            other.near_fails += near * failed
            other.near_probes += near * weight
            other.wide_fails += wide * failed
            other.wide_probes += wide * weight


@kernel
def _read_dies(state: State, tile_index: int, unmeasured: int) -> tuple[int, int]:
    """Probe the tile's dies while the budget lasts. Returns how many, and how many of them read as failing."""
    wafer = state.wafer
    top, left = tile_index // wafer.columns * wafer.side, tile_index % wafer.columns * wafer.side
    probes = fails = 0
    for row in range(top, min(top + wafer.side, wafer.height)):
        for index in range(row * wafer.width + left, row * wafer.width + min(left + wafer.side, wafer.width)):
            die = state.dies[index]
            if die & (PRESENT | PROBED | UNMEASURED) == PRESENT | unmeasured and wafer.probes < wafer.budget:
                state.dies[index] |= PROBED
                wafer.probes += 1
                wafer.caught += die & (FAILING | READS_FAIL) == FAILING | READS_FAIL
                probes, fails = probes + 1, fails + (die & READS_FAIL > 0)
    state.tiles[tile_index].left -= probes
    return probes, fails
