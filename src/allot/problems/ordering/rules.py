"""The rules a practitioner would use, and the exact optimum of small roadmaps."""

import math

import numpy as np

from allot.compiling import compiled
from allot.envs.kernels import Record, Rng, kernel
from allot.problems.ordering.chains import MOST_TIED_MEMBERS, chain_rate, collect_chain, keeps_totals, walk_tied_chains
from allot.problems.ordering.earnings import earnings, fits, worth
from allot.problems.ordering.state import OPEN, State, World
from allot.problems.problem import Rule

VALUE, WSJF, CHAIN = range(3)
RULES = (Rule("value", VALUE), Rule("wsjf", WSJF), Rule("chain", CHAIN))
MOST_EXACT_ITEMS = 20


@kernel
def rule(state: State, world: World, kind: int, parameters: np.ndarray, rng: Rng) -> int:
    """What fits the budget goes first, and ties go to the earlier item."""
    roadmap, visit = state.roadmap, 0
    if kind == CHAIN:
        if keeps_totals(state):
            walk_tied_chains(state, chain_rate(state.items[_best_head(state)]), MOST_TIED_MEMBERS)
        else:
            for index in range(roadmap.items):
                if state.items[index].position == OPEN:
                    collect_chain(state, index)
        collect_chain(state, _best_head(state))
        visit = roadmap.visits

    chosen, best_key = 0, (False, -math.inf)
    for index in range(roadmap.items):
        item = state.items[index]
        if item.ready and item.visit >= visit:
            key = fits(roadmap, roadmap.time + item.effort), worth(item) / (1.0 if kind == VALUE else item.effort)
            if key > best_key:
                chosen, best_key = index, key
    return chosen


@kernel
def _best_head(state: State) -> int:
    roadmap, best_head, best_key = state.roadmap, 0, (False, -math.inf)
    for index, head in enumerate(state.items[: roadmap.items]):
        if head.position == OPEN:
            key = fits(roadmap, roadmap.time + head.chain_effort), chain_rate(head)
            if key > best_key:
                best_head, best_key = index, key
    return best_head


@compiled()
def optimum(roadmap: Record, items: np.ndarray, links: np.ndarray) -> float:
    """Dynamic programming over the sets of items done: a set's finishing time does not depend on its order."""
    needs = np.zeros(roadmap.items, np.int64)
    for index in range(roadmap.items):
        for link in links[items[index].first_link :][: items[index].links]:
            needs[index] |= 1 << np.int64(link)
    earned, best = np.full(1 << roadmap.items, -math.inf), -math.inf
    earned[0] = 0.0
    for done in range(len(earned)):
        if earned[done] == -math.inf:
            continue
        time, position, can_end = 0.0, 0, done == len(earned) - 1
        for index in range(roadmap.items):
            time, position = time + items[index].effort * (done >> index & 1), position + (done >> index & 1)
        for index in range(roadmap.items):
            if not done >> index & 1 and done & needs[index] == needs[index]:
                finish, then = time + items[index].effort, done | 1 << index
                if fits(roadmap, finish):
                    earned[then] = max(earned[then], earned[done] + earnings(roadmap, items[index], finish, position))
                else:
                    can_end = True
        if can_end:
            best = max(best, earned[done])
    return best
