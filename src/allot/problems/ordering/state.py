"""The arrays of one roadmap being ordered, and the read-only world that all episodes share."""

from typing import NamedTuple

import numpy as np

from allot.envs.kernels import Record, record

OPEN = -1  # the position of an item that is not picked yet
MOST_PREREQUISITES = 2  # of a generated item
MOST_WALKED_ITEMS = 300  # a larger roadmap keeps running totals of its chains

ROADMAP = record(
    items="i8", budget="f8", horizon="f8", tolerance="f8", picked="i8", time="f8", earned="f8", visits="i8"
)  # fmt: skip
ITEM = record(
    value="f8", effort="f8", risk="f8", first_link="i8", links="i8", position="i8", finish="f8", earned="f8",
    # Scratch space: the item with its unfinished prerequisites, and the best such chain that it belongs to.
    visit="i8", ready="?", chain_worth="f8", chain_effort="f8", best_rate="f8", best_effort="f8", unlocks="f8",
)  # fmt: skip
ROADMAP_ROW = record(first_item="i8", items="i8", budget="f8", horizon="f8", tolerance="f8")
ITEM_ROW = record(value="f8", effort="f8", risk="f8", first_link="i8", links="i8")


class State(NamedTuple):
    roadmap: Record  # ROADMAP
    items: np.ndarray  # ITEM
    links: np.ndarray  # each item's prerequisites, one item after another
    chain: np.ndarray  # scratch space: the items of one chain and, if it has room, two more rows for running totals


class World(NamedTuple):
    levels: np.ndarray  # numbers of items; the level after the last is the file in the three tables below
    roadmaps: np.ndarray
    items: np.ndarray
    links: np.ndarray


def allocate(lanes: int, items: int, links: int, with_totals: bool) -> State:
    return State(
        np.zeros(lanes, ROADMAP),
        np.zeros((lanes, items), ITEM),
        np.zeros((lanes, max(links, MOST_PREREQUISITES * items)), np.uint32),
        np.zeros((lanes, 3 * items if with_totals else items), np.uint32),
    )
