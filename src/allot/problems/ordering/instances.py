"""Put a roadmap into a state: drawn from a level, or copied from a file's tables."""

import math

from allot.envs.kernels import Record, Rng, between, integer, kernel, normal, weighted
from allot.problems.ordering.state import MOST_PREREQUISITES, State, World

BUDGET_SHARES, HORIZON_FACTORS, TOLERANCES = (0.4, 0.6, 0.8, 1.0), (1.25, 1.5, 2.0), (0.33, 0.5, 1.0)
PREREQUISITE_WEIGHTS = (0.4, 0.4, 0.2)
FEWEST_ITEMS, MOST_ITEMS = 0.35, 3.0  # of a randomised roadmap, as multiples of its level's


@kernel
def generate(state: State, items: int, randomised: bool, rng: Rng) -> None:
    roadmap, hidden_order = state.roadmap, state.chain
    size = math.exp(between(rng, math.log(FEWEST_ITEMS), math.log(MOST_ITEMS))) if randomised else 1.0
    roadmap.items = max(round(items * size), 1)
    for place in range(roadmap.items):
        other = integer(rng, 0, place)
        hidden_order[place] = hidden_order[other]
        hidden_order[other] = place

    total_effort = 0.0
    for place in range(roadmap.items):
        item = state.items[hidden_order[place]]
        item.effort = min(max(round(math.exp(1.5 + 0.7 * normal(rng))), 1), 30)
        item.value = min(max(round(math.exp(3.0 + 0.9 * normal(rng))), 1), 200)
        item.risk = between(rng, 0.05, 0.7)
        item.first_link, item.links = MOST_PREREQUISITES * place, min(weighted(rng, PREREQUISITE_WEIGHTS, 3), place)
        if item.links:
            first = integer(rng, 0, place - 1)
            state.links[item.first_link] = hidden_order[first]
            if item.links == 2:
                state.links[item.first_link + 1] = hidden_order[(first + integer(rng, 1, place - 1)) % place]
        total_effort += item.effort
    roadmap.budget = max(round(BUDGET_SHARES[integer(rng, 0, 3)] * total_effort), 1)
    roadmap.horizon = round(HORIZON_FACTORS[integer(rng, 0, 2)] * roadmap.budget)
    roadmap.tolerance = TOLERANCES[integer(rng, 0, 2)]


@kernel
def load(state: State, world: World, source: Record, randomised: bool, rng: Rng) -> None:
    """A randomised copy has each value and effort moved by about a quarter, as estimates are."""
    roadmap, links, spread = state.roadmap, 0, 0.25 * randomised
    roadmap.items, roadmap.budget = source.items, source.budget
    roadmap.horizon, roadmap.tolerance = source.horizon, source.tolerance
    for index in range(source.items):
        item, row = state.items[index], world.items[source.first_item + index]
        item.value, item.effort = (
            row.value * math.exp(spread * normal(rng)),
            row.effort * math.exp(spread * normal(rng)),
        )
        item.risk, item.first_link, item.links = row.risk, links, row.links
        for link in world.links[row.first_link : row.first_link + row.links]:
            state.links[links] = link
            links += 1
