"""The rules a practitioner would use, and the exact optimum of small roadmaps."""

import math

import numpy as np

from allot.compiling import compiled
from allot.envs.kernels import Record, Rng, kernel
from allot.problems.ordering.simulator import collect_chain, earnings, fits, worth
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
        best_head, best_key = 0, (False, -math.inf)
        for index in range(roadmap.items):
            head = state.items[index]
            if head.position == OPEN:
                collect_chain(state, index)
                key = fits(roadmap, roadmap.time + head.chain_effort), head.chain_worth / head.chain_effort
                if key > best_key:
                    best_head, best_key = index, key
        collect_chain(state, best_head)
        visit = roadmap.visits

    chosen, best_key = 0, (False, -math.inf)
    for index in range(roadmap.items):
        item = state.items[index]
        if item.ready and item.visit >= visit:
            key = fits(roadmap, roadmap.time + item.effort), worth(item) / (1.0 if kind == VALUE else item.effort)
            if key > best_key:
                chosen, best_key = index, key
    return chosen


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
