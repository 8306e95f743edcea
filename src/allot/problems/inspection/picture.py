"""The wafer in play: the truth, the belief, and the probes in the order they were made."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import FigureBase
from matplotlib.patches import Patch

from allot.data.text import shortened
from allot.problems.inspection.layout import belief
from allot.problems.inspection.maps import Maps
from allot.problems.inspection.state import FAIL, FAILING, NO_DIE, PASS, PRESENT, PROBED, UNKNOWN, State

PLAIN = ListedColormap(["#e4e4e4", "#c1121f", "#1d3557"])
NEXT = UNKNOWN + 1
CELLS = {
    PASS: ("passed", "#8ecfc6"),
    FAIL: ("failed", "#c1121f"),
    UNKNOWN: ("no result yet", "#e4e4e4"),
    NEXT: ("probe next", "#1d3557"),
}
MOST_WAFERS = 4


def draw(figure: FigureBase, state: State) -> None:
    wafer = state.wafer
    dies = state.dies[: wafer.height * wafer.width].reshape(wafer.height, wafer.width)
    tiles = state.tiles[: wafer.rows * wafer.columns].reshape(wafer.rows, wafer.columns).view(np.recarray)
    of_die = np.ix_(np.arange(wafer.height) // wafer.side, np.arange(wafer.width) // wafer.side)
    absent, failing, probed = dies & PRESENT == 0, dies & FAILING > 0, dies & PROBED > 0

    mosaic = figure.subplot_mosaic("TB;TP", width_ratios=(1.7, 1))
    truth, beliefs, path = panels = mosaic["T"], mosaic["B"], mosaic["P"]
    truth.imshow(np.ma.masked_array(failing * (1 + probed), absent), cmap=PLAIN, vmin=0, vmax=2)
    truth.set_title(
        f"Truth: {wafer.failing:,} fail\n{wafer.probes:,} probes catch {wafer.caught:,} (blue)", fontsize=10
    )
    shown = beliefs.imshow(np.ma.masked_array(belief(tiles)[of_die], absent), cmap="magma_r", vmin=0, vmax=0.8)
    beliefs.set_title("Belief", fontsize=10)
    figure.colorbar(shown, ax=beliefs, shrink=0.8)
    path.imshow(np.ma.masked_array(np.zeros(dies.shape), absent), cmap=PLAIN, vmin=0, vmax=2)
    shown = path.imshow(np.ma.masked_array(tiles.probed_at[of_die], ~probed), vmin=0, vmax=max(wafer.moves, 1))
    path.set_title("Probes, by step", fontsize=10)
    figure.colorbar(shown, ax=path, shrink=0.8)
    for panel in panels:
        panel.set_axis_off()


def draw_advice(figure: FigureBase, maps: Maps, advice: Sequence[tuple[Any, ...]]) -> None:
    """The first wafers of a file, with their results so far and the dies to probe next."""
    names = maps.names[:MOST_WAFERS]
    colours = ListedColormap([colour for _, colour in CELLS.values()])
    for index, (name, axes) in enumerate(zip(names, figure.subplots(1, len(names), squeeze=False)[0], strict=True)):
        grid, (left, top) = maps.grid(index).copy(), maps.origins[index]
        dies = [(y - top, x - left) for wafer, action, x, y, *_ in advice if (wafer, action) == (name, "probe")]
        for die in dies:
            grid[die] = NEXT
        edges = left - 0.5, left + grid.shape[1] - 0.5, top + grid.shape[0] - 0.5, top - 0.5
        axes.imshow(np.ma.masked_equal(grid, NO_DIE), cmap=colours, vmin=PASS, vmax=NEXT, extent=edges)
        verdict = f"probe {len(dies):,}" if dies else "stop"
        axes.set_title(f"{shortened(str(name), 24)}: {verdict}", fontsize=10, parse_math=False)
        axes.locator_params(integer=True)
    handles = [Patch(color=colour, label=label) for label, colour in CELLS.values()]
    figure.legend(handles=handles, loc="outside lower center", ncols=len(handles), frameon=False)
