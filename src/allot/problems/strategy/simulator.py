"""The dynamics of the strategy game.

Action: one of seven, each turn; attacking needs a resource, and adapting or bluffing needs intel.
Reward: the action's payoff times the active rule's multiplier, less what opponents' raids cost.
End: after 18 turns.
"""

import numpy as np

from allot.envs.kernels import Record, Rng, integer, kernel, uniform, weighted, write
from allot.problems.strategy.state import (
    ADAPT,
    ATTACK,
    BLUFF,
    DEFEND,
    GATHER,
    HIGH,
    LOW,
    MOST_DEFENCE,
    MOST_INTEL,
    MOST_RESOURCES,
    NO_HINT,
    NOBODY,
    NOOP,
    RULE_NAMES,
    SCOUT,
    TURNS,
    State,
    World,
)

METRICS = ("raids_won", "raids_suffered", "adapted")
RULES = len(RULE_NAMES)
PAYOFFS = (0.0, 1.0, 0.3, 0.3, 1.0, 0.2, 0.2)  # by action; an attack's is for each resource taken
MULTIPLIERS = (
    (1.0, 1.8, 0.7, 1.0, 0.6, 1.0, 0.7),  # harvest
    (1.0, 0.6, 1.0, 1.0, 1.8, 1.0, 1.0),  # war
    (1.0, 0.7, 2.0, 0.7, 0.7, 1.0, 0.7),  # siege
    (1.0, 0.6, 0.7, 2.5, 1.0, 1.0, 2.0),  # intrigue
)
TRADE, FOILED, FAILED_ATTACK, RAIDED = 0.5, 1.0, -1.0, -2.0
EDGE, EDGE_TURNS, SIGHT_TURNS = 1.8, 4, 3
WORST, BEST = -10.0, 40.0  # the returns that score 0 and 1


@kernel
def is_legal(game: Record, world: World, action: int) -> bool:
    lacking = (action == ATTACK and game.resources == 0) or ((action == ADAPT or action == BLUFF) and game.intel == 0)  # noqa: SIM109
    return world.allowed[action] and not lacking


@kernel
def reset(state: State, world: World, ticket: Record, rng: Rng) -> None:
    """A randomised game starts from any holdings."""
    game, task = state.game, world.tasks[ticket.level]
    game.task, game.rule = ticket.level, integer(rng, 0, RULES - 1)
    game.turn = game.sight = game.edge = game.raids_won = game.raids_suffered = game.adapted = 0
    game.resources, game.defence, game.intel, game.total = 1, 0, 1, 0.0
    if ticket.randomised:
        game.resources, game.defence = integer(rng, 0, MOST_RESOURCES), integer(rng, 0, MOST_DEFENCE)
        game.intel = integer(rng, 0, MOST_INTEL)
    game.ally = integer(rng, 0, task.opponents - 1) if task.realign > 0 else NOBODY
    for opponent in state.opponents[: task.opponents]:
        opponent.resources, opponent.defence = integer(rng, 1, 3), integer(rng, 0, 1)
        opponent.intel, opponent.last = 0, NOOP
    _open_turn(state, task, rng)


@kernel
def step(state: State, world: World, move: int, rng: Rng) -> tuple[float, bool]:
    """An illegal move is a noop."""
    game, task = state.game, world.tasks[state.game.task]
    action = move if move >= 0 and is_legal(game, world, move) else NOOP
    multiplier = MULTIPLIERS[game.rule][action] * (EDGE if game.edge else 1.0)
    payoff = _act(state, action)
    losses = 0.0
    for index in range(task.opponents):
        opponent = state.opponents[index]
        if _play_script(opponent, index == game.ally, rng):
            if action == BLUFF or game.defence:
                payoff += FOILED * (action == BLUFF or action == DEFEND)  # noqa: SIM109
                game.defence -= action != BLUFF
            else:
                losses += RAIDED
                game.raids_suffered += 1
                opponent.resources = min(opponent.resources + (game.resources > 0), MOST_RESOURCES)
                game.resources = max(game.resources - 1, 0)
    reward = payoff * (multiplier if payoff > 0 else 1.0) + losses

    turn = state.history[game.turn]
    turn.rule, turn.action, turn.reward = game.rule, action, reward
    game.total += reward
    game.turn += 1
    game.edge = max(game.edge - 1, 0)
    if game.next_rule != game.rule:
        foresaw = action == ADAPT and game.hint != NO_HINT and game.hinted_rule == game.next_rule
        game.rule, game.edge = game.next_rule, EDGE_TURNS if foresaw else game.edge
        game.adapted += foresaw
    if uniform(rng) < task.realign:
        game.ally = integer(rng, NOBODY, task.opponents - 1)
    _open_turn(state, task, rng)
    return reward, game.turn == TURNS


@kernel
def report(state: State, world: World, metrics: np.ndarray) -> float:
    game = state.game
    write(metrics, (game.raids_won, game.raids_suffered, game.adapted))
    return min(max((game.total - WORST) / (BEST - WORST), 0.0), 1.0)


@kernel
def _act(state: State, action: int) -> float:
    """Change the holdings, and return the payoff before the rule multiplies it."""
    game, target = state.game, state.opponents[state.game.target]
    game.sight = SIGHT_TURNS if action == SCOUT else max(game.sight - 1, 0)
    if action == GATHER:
        game.resources = min(game.resources + 1, MOST_RESOURCES)
        return PAYOFFS[GATHER] + TRADE * (game.ally != NOBODY)
    if action == ATTACK:
        game.resources -= 1
        if target.defence:
            target.defence -= 1
            return FAILED_ATTACK
        loot, target.resources = target.resources, 0
        game.raids_won += 1
        return PAYOFFS[ATTACK] * loot
    if action == DEFEND:
        game.defence = min(game.defence + 1, MOST_DEFENCE)
    elif action == SCOUT:
        game.intel = min(game.intel + 1, MOST_INTEL)
    elif action != NOOP:
        game.intel -= 1
        if action == BLUFF:  # the feint draws the target's guard away
            target.defence = 0
    return PAYOFFS[action]


@kernel
def _play_script(opponent: Record, is_ally: bool, rng: Rng) -> bool:
    """Opponents build up, scout, and mostly raid in the turn after. Returns whether this one raids now."""
    raids = uniform(rng) < 0.85 and opponent.last == SCOUT and opponent.resources > 0 and not is_ally
    peaceful = GATHER + weighted(rng, (0.55, 0.2, 0.25), 3)  # gather, defend or scout
    opponent.last = ATTACK if raids else peaceful
    if raids:
        opponent.resources, opponent.intel, opponent.defence = opponent.resources - 1, 0, 0
    elif peaceful == GATHER:
        opponent.resources = min(opponent.resources + 1, MOST_RESOURCES)
    elif peaceful == DEFEND:
        opponent.defence = min(opponent.defence + 1, MOST_DEFENCE)
    else:
        opponent.intel = min(opponent.intel + 1, MOST_INTEL)
    return raids


@kernel
def _open_turn(state: State, task: Record, rng: Rng) -> None:
    """Draw the coming shift, its hint and what is seen of the opponents. The target is who looks best to raid."""
    game = state.game
    other_rule = (game.rule + integer(rng, 1, RULES - 1)) % RULES
    hinted, high, truth = uniform(rng) < 1.5 * task.shift, uniform(rng) < 0.5, uniform(rng)
    game.hint = (HIGH if high else LOW) if hinted else NO_HINT
    game.hinted_rule = other_rule if hinted else game.rule
    chance = (task.high_hint_truth if high else task.low_hint_truth) if hinted else 0.2 * task.shift
    game.next_rule = other_rule if truth < chance else game.rule

    best_look = -1
    for index in range(task.opponents):
        opponent = state.opponents[index]
        opponent.seen_resources = _glimpse(opponent.resources, MOST_RESOURCES, 0.0 if game.sight else task.fog, rng)
        opponent.seen_defence = _glimpse(opponent.defence, MOST_DEFENCE, 0.0 if game.sight else task.fog, rng)
        look = opponent.seen_resources + 2 * (opponent.seen_defence == 0)
        if index != game.ally and look > best_look:
            game.target, best_look = index, look


@kernel
def _glimpse(figure: int, most: int, fog: float, rng: Rng) -> int:
    fogged, guess = uniform(rng) < fog, integer(rng, 0, most)
    return guess if fogged else figure
