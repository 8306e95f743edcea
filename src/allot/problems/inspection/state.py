"""The arrays of one inspection episode, and the read-only world that all episodes share."""

from typing import NamedTuple

import numpy as np

from allot.envs.kernels import Record, record

NO_DIE, PASS, FAIL, UNKNOWN = range(4)  # a cell of a map; UNKNOWN only in a wafer that `solve` is asked about
PRESENT, FAILING, READS_FAIL, UNMEASURED, PROBED = 1, 2, 4, 8, 16  # the bits of a die in play
PATTERNS = ("none", "centre", "ring", "edge", "scratch", "cluster", "donut")
STOP = 0  # every other move is 1 + a tile
PRIOR = 0.1

# The wafer is cut into bands from the centre out, and bands into sectors. Each such region offers its best tile.
SECTORS = (1, 1, 3, 3, 6)
FIRST_REGION = (0, 1, 2, 5, 8)
REGIONS = sum(SECTORS)

LOT = record(
    first_wafer="i8", wafers="i8", done="i8", value="f8", cost="f8", misses="f8", false_alarms="f8", budget="f8",
    pattern="i8", background="f8", strength="f8", x="f8", y="f8", extent="f8", angle="f8",
    probes="f8", caught="f8", escapes="f8", catch_rates="f8",
)  # fmt: skip
WAFER = record(
    height="i8", width="i8", side="i8", rows="i8", columns="i8",  # dies; dies across a tile; tiles
    dies="i8", failing="i8", budget="i8", probes="i8", fails="i8", caught="i8", moves="i8", last_tile="i8",
    recent="f8", lately="f8", earlier_rate="f8",  # fail rates: of the last 8 and 32 moves, and of the wafer before
)  # fmt: skip
# `near` and `wide` are weighted counts of probes round the tile, and `lot` those carried from earlier wafers.
TILE = record(
    near_fails="f4", near_probes="f4", wide_fails="f4", wide_probes="f4", lot_fails="f4", lot_probes="f4",
    x="f4", y="f4", radius="f4", exposure="f4", rim="f4", left="i4", region="u4", place="u4", probed_at="i4",
)  # fmt: skip
AREA = record(probes="f8", fails="f8", dies="f8", band="i8", start="i8", stop="i8", best="i8", rank="f8", stale="?")
WAFER_ROW = record(start="i8", height="i8", width="i8")
LOT_ROW = record(first_wafer="i8", wafers="i8")


class State(NamedTuple):
    lot: Record  # LOT
    wafer: Record  # WAFER
    dies: np.ndarray  # bits, row by row
    tiles: np.ndarray  # TILE, row by row
    regions: np.ndarray  # AREA
    bands: np.ndarray  # AREA
    by_region: np.ndarray  # tiles, region after region
    keys: np.ndarray  # in the same order: the highest is its region's best
    reasons: np.ndarray  # the logistic rule's inputs for its last choice


class World(NamedTuple):
    may_stop: bool  # false compares catch rates at equal probes, without prices
    budget: float
    value: float
    cost: float
    misses: float
    false_alarms: float
    carry: float
    tile: int  # 0 chooses by the map's size
    shortlist: int
    size: int
    lot_size: int
    no_pattern: float
    cells: np.ndarray  # these three hold a user's file, and are empty without one
    wafers: np.ndarray
    lots: np.ndarray


def allocate(lanes: int, cells: int, tiles: int, reasons: int) -> State:
    return State(
        np.zeros(lanes, LOT),
        np.zeros(lanes, WAFER),
        np.zeros((lanes, cells), np.uint8),
        np.zeros((lanes, tiles), TILE),
        np.zeros((lanes, REGIONS), AREA),
        np.zeros((lanes, len(SECTORS)), AREA),
        np.zeros((lanes, tiles), np.uint32),
        np.zeros((lanes, tiles), np.float32),
        np.zeros((lanes, reasons)),
    )
