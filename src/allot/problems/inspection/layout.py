"""A wafer's tiles and regions, and each region's best tile. After a probe only the tiles round it change."""

import math
from typing import Any

from allot.envs.kernels import Record, kernel
from allot.problems.inspection.state import FIRST_REGION, PRESENT, PRIOR, SECTORS, State, World

MOST_TILES = 64 * 64  # a larger map is probed a small tile at a time, unless `env.tile` says otherwise
REACH = 3  # a result informs tiles this far away
BAND_RADII = (0.13, 0.4, 0.75)  # beyond the last lies the outer band, and on the outline itself the edge
CLOSED = -math.inf
NO_TILE = -1


@kernel
def tile_side(height: int, width: int, tile: int) -> int:
    side = max(tile, 1)
    while tile == 0 and math.ceil(height / side) * math.ceil(width / side) > MOST_TILES:
        side += 1
    return side


@kernel
def belief(tile: Record) -> Any:
    """The chance that a die of the tile fails: the prior, moved by the results round it and earlier in the lot."""
    fails = 0.5 * tile.near_fails + 0.3 * tile.wide_fails + tile.lot_fails
    return (2.0 * PRIOR + fails) / (2.0 + 0.5 * tile.near_probes + 0.3 * tile.wide_probes + tile.lot_probes)


@kernel
def fail_rate(area: Record, prior: float, weight: float) -> float:
    return (area.fails + prior * weight) / (area.probes + weight)


@kernel
def lay_out(state: State, world: World, carry: float) -> None:
    """Cut the wafer into tiles and regions. `carry` is the share kept of what the last wafer showed."""
    wafer = state.wafer
    wafer.side = tile_side(wafer.height, wafer.width, world.tile)
    wafer.rows, wafer.columns = math.ceil(wafer.height / wafer.side), math.ceil(wafer.width / wafer.side)
    tiles = state.tiles[: wafer.rows * wafer.columns]
    for tile in tiles:
        tile.lot_fails = carry * (tile.lot_fails + 0.5 * tile.near_fails + 0.3 * tile.wide_fails)
        tile.lot_probes = carry * (tile.lot_probes + 0.5 * tile.near_probes + 0.3 * tile.wide_probes)
        tile.near_fails = tile.near_probes = tile.wide_fails = tile.wide_probes = 0.0
        tile.left = tile.probed_at = 0
    for row in range(wafer.height):
        for column in range(wafer.width):
            if state.dies[row * wafer.width + column] & PRESENT:
                tiles[row // wafer.side * wafer.columns + column // wafer.side].left += 1

    for areas in (state.regions, state.bands):
        for area in areas:
            area.probes = area.fails = area.dies = 0.0
            area.stop, area.stale = 0, True
    for index, tile in enumerate(tiles):
        if tile.left:
            _locate(state, tile, index // wafer.columns, index % wafer.columns)
            state.regions[tile.region].stop += 1
    start = 0
    for region in state.regions:
        region.start, region.stop, start = start, start, start + region.stop
    for index, tile in enumerate(tiles):
        if tile.left:
            region = state.regions[tile.region]
            tile.place, state.by_region[region.stop] = region.stop, index
            region.stop += 1


@kernel
def _locate(state: State, tile: Record, row: int, column: int) -> None:
    """Exposure is the share of its 8 neighbours that lie off the wafer, and rim that of the 16 beyond those."""
    wafer = state.wafer
    tile.x, tile.y = (2 * column + 1) / wafer.columns - 1, (2 * row + 1) / wafer.rows - 1
    tile.radius, exposure, rim = math.sqrt(tile.x * tile.x + tile.y * tile.y), 0.0, 0.0
    for down in range(-2, 3):
        for right in range(-2, 3):
            inside = 0 <= row + down < wafer.rows and 0 <= column + right < wafer.columns
            if not (inside and state.tiles[(row + down) * wafer.columns + column + right].left):
                if max(abs(down), abs(right)) == 2:
                    rim += 1 / 16
                else:
                    exposure += 1 / 12 if down and right else 1 / 6
    tile.exposure, tile.rim = exposure, rim
    band = len(SECTORS) - 1
    if exposure < 0.1:
        band = int(tile.radius > BAND_RADII[0]) + (tile.radius > BAND_RADII[1]) + (tile.radius > BAND_RADII[2])
    sector = int((math.atan2(tile.y, tile.x) / (2 * math.pi) + 0.5) * SECTORS[band]) % SECTORS[band] if band > 1 else 0
    tile.region = FIRST_REGION[band] + sector
    state.regions[tile.region].band = band
    state.regions[tile.region].dies += tile.left


@kernel
def surroundings(wafer: Record, tile_index: int) -> tuple[int, int, int, int]:
    """The first row, the row after the last, and likewise columns, that a tile's result reaches. For no tile: all."""
    if tile_index == NO_TILE:
        return 0, wafer.rows, 0, wafer.columns
    row, column = divmod(tile_index, wafer.columns)
    bottom, right = min(row + REACH + 1, wafer.rows), min(column + REACH + 1, wafer.columns)
    return max(row - REACH, 0), bottom, max(column - REACH, 0), right


@kernel
def scatter(tile: Record) -> float:
    """A fixed tie-break from 0 to 1, which spreads probes evenly where nothing else tells tiles apart."""
    spun = tile.place * 0.6180339887498949
    return spun - math.floor(spun)


@kernel
def set_key(state: State, tile: Record, key: float) -> None:
    """The region is searched again only if its best tile may have been overtaken."""
    region, old = state.regions[tile.region], state.keys[tile.place]
    state.keys[tile.place] = key
    if not region.stale:
        if region.best == tile.place:
            region.stale = state.keys[tile.place] < old
        elif state.keys[tile.place] > state.keys[region.best]:
            region.best = tile.place


@kernel
def best_tile(state: State, region: Record) -> int:
    if region.stale:
        best, best_key = region.start, CLOSED
        for place, key in enumerate(state.keys[region.start : region.stop]):
            if key > best_key:
                best, best_key = region.start + place, key
        region.best, region.stale = best, False
    return (
        NO_TILE
        if region.start == region.stop or state.keys[region.best] == CLOSED
        else int(state.by_region[region.best])
    )
