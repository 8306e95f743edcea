"""What to probe next on wafers that are part-way through inspection."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from allot.envs.simulated import SimulatedEpisodes
from allot.problems.inspection.layout import belief
from allot.problems.inspection.maps import Maps
from allot.problems.inspection.state import FAIL, PASS, PROBED, STOP, UNKNOWN, State
from allot.problems.protocols import Choose

COLUMNS = ("wafer", "action", "x", "y", "belief", "reason")


def advise(envs: SimulatedEpisodes, choose: Choose, maps: Maps, dies_wanted: int) -> Iterator[tuple[Any, ...]]:
    """For a batch of one lot. The policy first relives the known results, so that its belief and memory hold them."""
    state = envs.state_of(0)
    lot, wafer = state.lot, state.wafer

    def take(move: int | None = None) -> int:
        own = choose(envs)[0]
        envs.make_moves(np.array([own if move is None else move]))
        envs.look()
        return own

    for number in range(lot.wafers):
        index, budget = lot.first_wafer + number, wafer.budget
        rows, columns = np.nonzero(np.isin(maps.grid(index), (PASS, FAIL)))
        known = np.unique(rows // wafer.side * wafer.columns + columns // wafer.side)
        for tile in np.random.default_rng(0).permutation(known):  # their order is not known, and was no raster
            if lot.done == number:
                take(1 + tile)

        advice: list[tuple[Any, ...]] = []
        reason = _reason_to_stop(state, maps.grid(index), budget, is_over=lot.done > number)
        while lot.done == number and len(advice) < dies_wanted:
            before, side, across, left = state.dies.copy(), wafer.side, wafer.columns, wafer.budget - wafer.probes
            chances = belief(state.tiles.view(np.recarray))
            if (move := take()) == STOP:
                break
            grid, (top, first) = maps.grid(index), np.multiply(divmod(move - 1, across), side)
            unprobed = (grid > 0) & (before[: grid.size].reshape(grid.shape) & PROBED == 0)
            for row, column in np.argwhere(unprobed[top : top + side, first : first + side])[:left]:
                x, y = maps.origins[index] + (first + column, top + row)
                advice.append((maps.names[index], "probe", x, y, round(float(chances[move - 1]), 3), ""))
        yield from advice or [(maps.names[index], "stop", "", "", "", reason)]
        if lot.done == number:
            take(STOP)


def _reason_to_stop(state: State, grid: np.ndarray, budget: int, is_over: bool) -> str:
    """Why no die would be named, once the known results have been relived."""
    if UNKNOWN not in grid:
        return "Every die that is listed has a result. If the wafer has more, give its outline with env.outline=FILE."
    if is_over:
        return f"The budget of {budget:,} probes is spent: {np.isin(grid, (PASS, FAIL)).sum():,} dies have a result."
    tiles = state.tiles[: state.wafer.rows * state.wafer.columns].view(np.recarray)
    return (
        "More probes are expected to cost more than they catch. The likeliest die fails with a chance of about "
        f"{belief(tiles)[tiles.left > 0].max():.0%}, and a probe pays from {state.lot.cost / state.lot.value:.0%}."
    )
