"""The dynamics of roadmap ordering.

Action: pick the next item, among those whose prerequisites are done.
Reward: one for the whole ordering, at its end.
End: no ready item fits the budget any more. The rest, which earns nothing, follows as its prerequisites allow.
"""

import numpy as np

from allot.envs.kernels import Record, Rng, kernel, write
from allot.problems.ordering.chains import keeps_totals, start_totals, take_out_of_totals
from allot.problems.ordering.earnings import earnings, fits, worth
from allot.problems.ordering.instances import generate, load
from allot.problems.ordering.state import OPEN, State, World

METRICS = ("delivered", "budget_used")


@kernel
def is_ready(state: State, item: Record) -> bool:
    ready, link = item.position == OPEN, item.first_link
    while ready and link < item.first_link + item.links:
        ready = state.items[state.links[link]].position != OPEN
        link += 1
    return ready


@kernel
def reset(state: State, world: World, ticket: Record, rng: Rng) -> None:
    if ticket.level < len(world.levels):
        generate(state, world.levels[ticket.level], ticket.randomised, rng)
    else:
        load(state, world, world.roadmaps[ticket.key], ticket.randomised, rng)
    roadmap = state.roadmap
    roadmap.picked, roadmap.time, roadmap.earned, roadmap.visits = 0, 0.0, 0.0, 0
    for item in state.items[: roadmap.items]:
        item.position, item.visit = OPEN, 0
    _find_ready(state)
    if keeps_totals(state):
        start_totals(state)


@kernel
def step(state: State, world: World, move: int, rng: Rng) -> tuple[float, bool]:
    """A move that is not offered gives up the rest of the budget."""
    roadmap = state.roadmap
    if move >= 0:
        _pick(state, state.items[move])
        if _find_ready(state):
            if keeps_totals(state):
                take_out_of_totals(state, move)
            return 0.0, False
    else:
        roadmap.time += roadmap.budget * 2
    while roadmap.picked < roadmap.items:
        for item in state.items[: roadmap.items]:
            if is_ready(state, item):
                _pick(state, item)
    return roadmap.earned, True


@kernel
def potential(state: State, world: World) -> float:
    return state.roadmap.earned


@kernel
def report(state: State, world: World, metrics: np.ndarray) -> float:
    """The score is the share earned of all the items' worth."""
    roadmap = state.roadmap
    delivered, used, total_worth = 0, 0.0, 0.0
    for item in state.items[: roadmap.items]:
        total_worth += worth(item)
        if fits(roadmap, item.finish):
            delivered, used = delivered + 1, used + item.effort
    write(metrics, (delivered, used / roadmap.budget))
    return max(roadmap.earned, 0.0) / total_worth if total_worth else 1.0


@kernel
def _pick(state: State, item: Record) -> None:
    roadmap = state.roadmap
    roadmap.time += item.effort
    item.position, item.finish = roadmap.picked, roadmap.time
    item.earned = earnings(roadmap, item, item.finish, item.position)
    roadmap.earned += item.earned
    roadmap.picked += 1


@kernel
def _find_ready(state: State) -> bool:
    """Mark the ready items, and say whether any of them fits the budget."""
    roadmap, any_fits = state.roadmap, False
    for item in state.items[: roadmap.items]:
        item.ready = is_ready(state, item)
        any_fits |= item.ready & fits(roadmap, roadmap.time + item.effort)
    return any_fits
