"""The wafer in play: the truth, the belief, and the probes in the order they were made."""

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import FigureBase

from allot.problems.inspection.layout import belief
from allot.problems.inspection.state import FAILING, PRESENT, PROBED, State

PLAIN = ListedColormap(["#e4e4e4", "#c1121f", "#1d3557"])


def draw(figure: FigureBase, state: State) -> None:
    wafer = state.wafer
    dies = state.dies[: wafer.height * wafer.width].reshape(wafer.height, wafer.width)
    tiles = state.tiles[: wafer.rows * wafer.columns].reshape(wafer.rows, wafer.columns).view(np.recarray)
    of_die = np.ix_(np.arange(wafer.height) // wafer.side, np.arange(wafer.width) // wafer.side)
    absent, failing, probed = dies & PRESENT == 0, dies & FAILING > 0, dies & PROBED > 0

    mosaic = figure.subplot_mosaic("TB;TP", width_ratios=(1.7, 1))
    truth, beliefs, path = panels = mosaic["T"], mosaic["B"], mosaic["P"]
    truth.imshow(np.ma.masked_array(failing * (1 + probed), absent), cmap=PLAIN, vmin=0, vmax=2)
    truth.set_title(f"Truth: {wafer.failing:,} fail\n{wafer.caught:,} caught (blue)", fontsize=10)
    shown = beliefs.imshow(np.ma.masked_array(belief(tiles)[of_die], absent), cmap="magma_r", vmin=0, vmax=0.8)
    beliefs.set_title("Belief", fontsize=10)
    figure.colorbar(shown, ax=beliefs, shrink=0.8)
    path.imshow(np.ma.masked_array(np.zeros(dies.shape), absent), cmap=PLAIN, vmin=0, vmax=2)
    shown = path.imshow(np.ma.masked_array(tiles.probed_at[of_die], ~probed), vmin=0, vmax=max(wafer.moves, 1))
    path.set_title(f"{wafer.probes:,} probes, by step", fontsize=10)
    figure.colorbar(shown, ax=path, shrink=0.8)
    for panel in panels:
        panel.set_axis_off()
