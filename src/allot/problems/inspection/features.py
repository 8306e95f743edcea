"""What a policy sees: its own results, the budget and the prices, and the most promising tile of each region.

Nothing here reads a die: only the outline and what probes have shown.
"""

import math

import numpy as np

from allot.envs.kernels import Record, bound, kernel, write
from allot.problems.inspection.layout import (
    CLOSED,
    NO_TILE,
    belief,
    best_tile,
    fail_rate,
    scatter,
    set_key,
    surroundings,
)
from allot.problems.inspection.state import PRIOR, REGIONS, STOP, State, World

SLOTS = 1 + REGIONS
# In the order in which they are written below. Each is shifted and scaled to lie near -1 to 1.
CONTEXT = (
    "budget_left",
    "budget_share",
    "probed_share",
    "moves_made",
    "dies",
    "aspect",
    "tile_side",
    "fail_rate",
    "recent_fail_rate",
    "lately_fail_rate",
    "best_margin",
    "lately_margin",
    "value",
    "break_even",
    "is_later_wafer",
    "earlier_fail_rate",
)
FEATURES = (
    "is_stop",
    "belief",
    "margin",
    "near_fails",
    "near_passes",
    "wide_fails",
    "wide_passes",
    "wide_fail_rate",
    "lot_fail_rate",
    "lot_probes",
    "region_fail_rate",
    "region_novelty",
    "region_probed",
    "band_fail_rate",
    "band_excess",
    "exposure",
    "rim",
    "radius",
    "closeness_to_centre",
    "x",
    "y",
    "off_axis",
    "in_centre_band",
    "dies_left",
)


@kernel
def observe(state: State, world: World, context: np.ndarray, candidates: np.ndarray, moves: np.ndarray) -> None:
    lot, wafer = state.lot, state.wafer
    rate = fail_rate(wafer, PRIOR, 4.0)
    top, bottom, left, right = surroundings(wafer, wafer.last_tile)
    for row in range(top, bottom):
        for tile in state.tiles[row * wafer.columns + left : row * wafer.columns + right]:
            if tile.left:
                set_key(state, tile, _promise(tile, min(rate, 0.2)))

    value, break_even = lot.value / world.value, lot.cost / lot.value
    best_belief = 0.0
    _rank_regions(state)
    for index in range(REGIONS):
        region, ahead = state.regions[index], 0
        for other in range(REGIONS if world.shortlist < REGIONS else 0):
            ahead += (state.regions[other].rank, other) > (region.rank, index)
        if region.rank > CLOSED and ahead < world.shortlist:
            tile_index = best_tile(state, region)
            tile = state.tiles[tile_index]
            moves[1 + index], best_belief = 1 + tile_index, max(best_belief, belief(tile))
            _describe_tile(state, tile, region, rate, break_even, candidates[1 + index])
            bound(candidates[1 + index])
    if world.may_stop:
        moves[0] = STOP
        candidates[0, :] = 0.0
        candidates[0, 0] = 2.0
    write(
        context,
        (
            2.0 - 2.0 * wafer.probes / wafer.budget,
            2.0 * wafer.budget / wafer.dies - 1.0,
            6.0 * wafer.probes / wafer.dies,
            0.7 * math.log(1.0 + wafer.moves) - 2.0,
            math.log(wafer.dies / 1000),
            10.0 * (wafer.width - wafer.height) / wafer.width,
            wafer.side - 1.0,
            6.0 * rate - 1.0,
            4.0 * wafer.recent - 1.0,
            5.0 * wafer.lately - 1.0,
            5.0 * (best_belief - break_even),
            5.0 * (wafer.lately - break_even),
            2.0 * value - 2.0,
            10.0 * break_even - 1.0,
            lot.done > 0,
            6.0 * (wafer.earlier_rate - PRIOR),
        ),
    )
    bound(context)


@kernel
def _rank_regions(state: State) -> None:
    """By their best tile's belief and, where that says little, by how thinly they have been probed."""
    for region in state.regions:
        tile_index, region.rank = best_tile(state, region), CLOSED
        if tile_index != NO_TILE:
            passes = (region.probes - region.fails) / (0.03 + region.dies / state.wafer.dies)
            region.rank = belief(state.tiles[tile_index]) + 0.2 / math.sqrt(1.0 + 0.03 * passes)


@kernel
def _promise(tile: Record, usual: float) -> float:
    """Orders the tiles within a region: more failures round it than usual, then the outline and the very centre."""
    near, wide = tile.near_fails - usual * tile.near_probes, tile.wide_fails - usual * tile.wide_probes
    lot = (tile.lot_fails - usual * tile.lot_probes) / (1.0 + tile.lot_probes)
    place = 0.6 * tile.exposure + 0.05 * tile.rim + max(0.13 - tile.radius, 0.0)
    return 0.06 * near + 0.02 * wide + 0.4 * lot + place + 0.002 * scatter(tile)


@kernel
def _describe_tile(state: State, tile: Record, region: Record, rate: float, break_even: float, row: np.ndarray) -> None:
    wafer, chance = state.wafer, belief(tile)
    band_rate = fail_rate(state.bands[region.band], PRIOR, 4.0)
    write(
        row,
        (
            0.0,  # is this the stop?
            6.0 * chance - 1.0,
            6.0 * (chance - break_even),
            tile.near_fails,
            tile.near_probes - tile.near_fails,
            0.4 * tile.wide_fails,
            0.25 * (tile.wide_probes - tile.wide_fails),
            5.0 * (tile.wide_fails + 2 * PRIOR) / (tile.wide_probes + 2) - 1.0,
            5.0 * ((tile.lot_fails + PRIOR) / (tile.lot_probes + 1) - PRIOR),
            tile.lot_probes,
            5.0 * fail_rate(region, band_rate, 4.0) - 1.0,
            12.0 / (6.0 + region.probes),
            4.0 * region.probes / region.dies,
            5.0 * band_rate - 1.0,
            5.0 * (band_rate - rate),
            5.0 * tile.exposure,
            3.0 * tile.rim,
            3.0 * tile.radius - 2.0,
            3.0 / (1.0 + 0.5 * tile.radius * wafer.columns),  # closeness to the centre, in tiles
            2.0 * tile.x,
            2.0 * tile.y,
            4.0 * abs(tile.x * tile.y) - 1.0,
            2.0 * (region.band == 0),
            3.0 * (tile.left / wafer.side**2 - 1.0),
        ),
    )
