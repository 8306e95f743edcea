"""What a player sees. The context starts with the buckets that a table is keyed by, one-hot, and adds finer figures."""

import numpy as np

from allot.envs.kernels import kernel, write
from allot.problems.strategy.simulator import is_legal
from allot.problems.strategy.state import ACTIONS, NOBODY, RULE_NAMES, SCOUT, TURNS, State, World

BUCKETS = (
    ("rule", RULE_NAMES),
    ("hint", ("none", "low", "high")),
    ("rivals", ("one", "one, and an ally", "several")),
    ("rivals_who_scouted", ("0", "1", "2 or more")),
    ("resources", ("0", "1", "2 or more")),
    ("defence", ("0", "1", "2")),
    ("intel", ("0", "1", "2 or more")),
    ("target_seen_resources", ("0 or 1", "2", "3 or more")),
    ("target_seen_defence", ("0", "1 or more")),
    ("sight", ("fogged", "clear")),
    ("edge", ("no", "yes")),
    ("turns_left", ("4 or more", "2 or 3", "1")),
)
SIZES = tuple(len(values) for _, values in BUCKETS)
ONE_HOT, SLOTS, RULES = sum(SIZES), len(ACTIONS), len(RULE_NAMES)
CONTEXT = (
    *(f"{bucket}={value}" for bucket, values in BUCKETS for value in values),
    *(f"hinted_rule={rule}" for rule in RULE_NAMES),
    *(f"target_last={action}" for action in ACTIONS),
    *("turns_left", "opponents", "resources", "edge", "sight", "target_seen_resources"),
)


@kernel
def observe(state: State, world: World, context: np.ndarray, candidates: np.ndarray, moves: np.ndarray) -> None:
    game, target = state.game, state.opponents[state.game.target]
    opponents, allied = world.tasks[game.task].opponents, int(game.ally != NOBODY)
    scouts = 0
    for index in range(opponents):
        scouts += state.opponents[index].last == SCOUT and index != game.ally
    turns_left = TURNS - game.turn
    buckets = (
        game.rule,
        game.hint,
        2 if opponents - allied > 1 else allied,
        min(scouts, 2),
        min(game.resources, 2),
        game.defence,
        min(game.intel, 2),
        min(max(target.seen_resources - 1, 0), 2),
        min(target.seen_defence, 1),
        min(game.sight, 1),
        min(game.edge, 1),
        int(turns_left < 4) + int(turns_left < 2),
    )
    context[:] = 0.0
    start = 0
    for index in range(len(SIZES)):
        context[start + buckets[index]] = 1.0
        start += SIZES[index]
    context[ONE_HOT + game.hinted_rule] = context[ONE_HOT + RULES + target.last] = 1.0
    write(
        context[ONE_HOT + RULES + SLOTS :],
        (
            turns_left / 9 - 1,
            opponents - 2,
            game.resources / 2,
            game.edge / 2,
            game.sight / 2,
            target.seen_resources / 2,
        ),
    )
    for action in range(SLOTS):
        if is_legal(game, world, action):
            moves[action] = action
