"""The arrays of one game, and the read-only world that all games share."""

from typing import NamedTuple

import numpy as np

from allot.envs.kernels import Record, record

# Doing nothing comes first, so a policy that knows nothing of a state gains nothing by taking its first legal action.
ACTIONS = ("noop", "gather", "defend", "scout", "attack", "adapt", "bluff")
NOOP, GATHER, DEFEND, SCOUT, ATTACK, ADAPT, BLUFF = range(len(ACTIONS))
RULE_NAMES = ("harvest", "war", "siege", "intrigue")
NO_HINT, LOW, HIGH = range(3)
NOBODY = -1
TURNS, MOST_OPPONENTS = 18, 3
MOST_RESOURCES, MOST_DEFENCE, MOST_INTEL = 4, 2, 3

GAME = record(
    task="i8", turn="i8", rule="i8", next_rule="i8", hint="i8", hinted_rule="i8", ally="i8", target="i8",
    resources="i8", defence="i8", intel="i8", sight="i8", edge="i8",  # the last two are turns left
    total="f8", raids_won="i8", raids_suffered="i8", adapted="i8",
)  # fmt: skip
OPPONENT = record(resources="i8", defence="i8", intel="i8", last="i8", seen_resources="i8", seen_defence="i8")
TURN = record(rule="i8", action="i8", reward="f8")
TASK = record(opponents="i8", shift="f8", low_hint_truth="f8", high_hint_truth="f8", realign="f8", fog="f8")

TASK_NAMES = ("easy_frontier_probe", "medium_alliance_shuffle", "hard_chaos_conclave")
TASKS = np.array(
    [(1, 0.15, 0.7, 1.0, 0.0, 0.25), (2, 0.25, 0.5, 0.9, 0.2, 0.35), (3, 0.4, 0.25, 0.75, 0.0, 0.45)], TASK
)


class State(NamedTuple):
    game: Record  # GAME
    opponents: np.ndarray  # OPPONENT
    history: np.ndarray  # TURN


class World(NamedTuple):
    tasks: np.ndarray  # TASK
    allowed: np.ndarray  # a flag for each action


def allocate(tickets: np.ndarray) -> State:
    lanes = len(tickets)
    return State(np.zeros(lanes, GAME), np.zeros((lanes, MOST_OPPONENTS), OPPONENT), np.zeros((lanes, TURNS), TURN))
