"""Simple ways to play."""

import numpy as np

from allot.envs.kernels import Rng, kernel, uniform
from allot.problems.problem import Parameters, PlayOnTraining, Rule
from allot.problems.strategy.simulator import MULTIPLIERS, PAYOFFS, is_legal
from allot.problems.strategy.state import ACTIONS, ATTACK, GATHER, NOOP, SCOUT, TASK_NAMES, State, World

RANDOM, FIXED, GREEDY = range(3)


def _best_action_of_each_task(play: PlayOnTraining) -> list[Parameters]:
    tasks = len(TASK_NAMES)
    played = [play((action,) * tasks) for action in range(len(ACTIONS))]
    totals = [np.bincount(episodes["level"], episodes["return"], tasks) for episodes in played]
    return [tuple(np.argmax(totals, axis=0).tolist())]


RULES = (
    Rule("random", RANDOM),
    Rule("fixed_action", FIXED, parameter_names=TASK_NAMES, fit=_best_action_of_each_task),
    Rule("greedy", GREEDY),
)


@kernel
def rule(state: State, world: World, kind: int, parameters: np.ndarray, rng: Rng) -> int:
    """The fixed rule has an action for each task, and fetches what that action lacks when it must."""
    game = state.game
    if kind == FIXED:
        action = int(parameters[game.task])
        return action if is_legal(game, world, action) else GATHER if action == ATTACK else SCOUT
    chosen, best = NOOP, -1.0
    target = state.opponents[game.target]
    for action in range(len(PAYOFFS)):
        # Greedy takes the best payoff under the active rule, and believes what it sees of the target.
        loot = target.seen_resources * (target.seen_defence == 0) if action == ATTACK else 1
        key = uniform(rng) if kind == RANDOM else PAYOFFS[action] * MULTIPLIERS[game.rule][action] * loot
        if is_legal(game, world, action) and key > best:
            chosen, best = action, key
    return chosen
