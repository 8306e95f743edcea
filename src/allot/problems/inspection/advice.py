"""What to probe next on wafers that are part-way through inspection."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from allot.envs.simulated import SimulatedEpisodes
from allot.problems.inspection.layout import belief
from allot.problems.inspection.maps import Maps
from allot.problems.inspection.state import FAIL, PASS, PROBED, STOP
from allot.problems.protocols import Decide

COLUMNS = ("wafer", "action", "x", "y", "belief")


def advise(envs: SimulatedEpisodes, act: Decide, maps: Maps, dies_wanted: int) -> Iterator[tuple[Any, ...]]:
    """For a batch of one lot. The policy first relives the known results, so that its belief and memory hold them."""
    state = envs.state_of(0)
    lot, wafer = state.lot, state.wafer

    def take(move: int | None = None) -> int:
        own = envs.moves_of(act(envs.observation, envs.first))[0]
        envs.make_moves(np.array([own if move is None else move]))
        envs.look()
        return own

    for number in range(lot.wafers):
        index = lot.first_wafer + number
        rows, columns = np.nonzero(np.isin(maps.grid(index), (PASS, FAIL)))
        known = np.unique(rows // wafer.side * wafer.columns + columns // wafer.side)
        for tile in np.random.default_rng(0).permutation(known):  # their order is not known, and was no raster
            if lot.done == number:
                take(1 + tile)

        advice: list[tuple[Any, ...]] = []
        while lot.done == number and len(advice) < dies_wanted:
            before, side, across, left = state.dies.copy(), wafer.side, wafer.columns, wafer.budget - wafer.probes
            chances = belief(state.tiles.view(np.recarray))
            if (move := take()) == STOP:
                break
            grid, (top, first) = maps.grid(index), np.multiply(divmod(move - 1, across), side)
            unprobed = (grid > 0) & (before[: grid.size].reshape(grid.shape) & PROBED == 0)
            for row, column in np.argwhere(unprobed[top : top + side, first : first + side])[:left]:
                x, y = maps.origins[index] + (first + column, top + row)
                advice.append((maps.names[index], "probe", x, y, round(float(chances[move - 1]), 3)))
        yield from advice or [(maps.names[index], "stop", "", "", "")]
        if lot.done == number:
            take(STOP)
