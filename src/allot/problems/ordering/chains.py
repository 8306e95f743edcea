"""Chains: an open item, the chain's head, together with all its unfinished prerequisites.

Walking every chain at every step takes items² × links in all, which is minutes for the largest backlogs. A large
roadmap therefore keeps running totals, and answers each question about chains in one pass over its links. Running
totals round differently from a walk, so chains that tie are walked after all, and the tie falls the same way.
"""

import math

import numpy as np

from allot.envs.kernels import Record, kernel
from allot.problems.ordering.earnings import fits, worth
from allot.problems.ordering.state import MOST_WALKED_ITEMS, OPEN, State

TIE = 1e-10  # a relative difference; running totals are closer than this to a walk's
# These bound the time where nearly all chains tie. After so many walks in an episode, each step walks tied chains only
# until they add up to so many items, and rounding may then break the other ties differently.
UNLIMITED_WALKS, MOST_TIED_MEMBERS = 50_000, 8_000
# The further rows of `state.chain`: all items, each after its prerequisites; and a number for each, during one pass.
ORDER, MARKS = 1, 2
MARK_BITS = 32
TINY = 1e-12


@kernel
def collect_chain(state: State, index: int) -> int:
    """List an open item and its unfinished prerequisites in `state.chain`, total them, and return their number."""
    head = state.items[index]
    state.roadmap.visits += 1
    head.visit, head.chain_worth, head.chain_effort = state.roadmap.visits, 0.0, 0.0
    state.chain[0], length, place = index, 1, 0
    while place < length:
        item = state.items[state.chain[place]]
        head.chain_worth += worth(item)
        head.chain_effort += item.effort
        for link in state.links[item.first_link : item.first_link + item.links]:
            needed = state.items[link]
            if needed.position == OPEN and needed.visit != head.visit:
                needed.visit, state.chain[length] = head.visit, link
                length += 1
        place += 1
    return length


@kernel
def chain_rate(head: Record) -> float:
    return head.chain_worth / head.chain_effort


@kernel
def are_tied(one: float, other: float) -> bool:
    return abs(one - other) <= TIE * other


@kernel
def keeps_totals(state: State) -> bool:
    return state.roadmap.items > MOST_WALKED_ITEMS and len(state.chain) > len(state.items)


@kernel
def start_totals(state: State) -> None:
    """A chain is longer than those of its prerequisites, so sorting by length puts prerequisites first."""
    order, lengths, place = state.chain[_row(state, ORDER)], state.chain[_row(state, MARKS)], 0
    for index in range(len(order)):
        lengths[index] = collect_chain(state, index)
    for length in range(1, len(order) + 1):
        for index in range(len(order)):
            if lengths[index] == length:
                order[place] = index
                place += 1


@kernel
def take_out_of_totals(state: State, picked: int) -> None:
    done, marks = state.items[picked], state.chain[_row(state, MARKS)]
    marks[:] = 0
    marks[picked] = 1
    _pass_marks_to_heads(state)
    for index, head in enumerate(state.items[: len(marks)]):
        if marks[index] and head.position == OPEN:
            magnitudes = _magnitudes(head)
            head.chain_worth -= worth(done)
            head.chain_effort -= done.effort
            # As a total shrinks, its old rounding errors grow beside it.
            if head.ready or _magnitudes(head) != magnitudes:
                collect_chain(state, index)


@kernel
def walk_tied_chains(state: State, rate: float, allowance: int) -> int:
    """If several chains have this rate, walk them, within the limits above. Returns the sum of their lengths."""
    items, tied, walked = state.items[: state.roadmap.items], 0, 0
    for head in items:
        tied += head.position == OPEN and are_tied(head.chain_worth, rate * head.chain_effort)
    for index in range(len(items) if tied > 1 else 0):
        head = items[index]
        may_walk = walked < allowance or state.roadmap.visits < UNLIMITED_WALKS
        if may_walk and head.position == OPEN and are_tied(head.chain_worth, rate * head.chain_effort):
            walked += collect_chain(state, index)
    return walked


@kernel
def pass_on_best_rates(state: State) -> float:
    """Give each open item the best rate of any chain through it that fits the budget. Returns the best of all."""
    roadmap, best_heads, top_rate = state.roadmap, state.chain[_row(state, MARKS)], 0.0
    for index, item in enumerate(state.items[: roadmap.items]):
        item.best_rate, best_heads[index] = 0.0, index
        if item.position == OPEN and fits(roadmap, roadmap.time + item.chain_effort):
            item.best_rate = chain_rate(item)
            top_rate = max(top_rate, item.best_rate)
    for index in state.chain[_row(state, ORDER)][::-1]:
        item = state.items[index]
        rate, head = item.best_rate, best_heads[index]
        item.best_effort = state.items[head].chain_effort if rate else item.effort
        for link in state.links[item.first_link : item.first_link + item.links * (rate > 0)]:
            needed = state.items[link]
            is_better = rate > needed.best_rate or (rate == needed.best_rate and head < best_heads[link])
            if is_better and needed.position == OPEN:
                needed.best_rate, best_heads[link] = rate, head
    return top_rate


@kernel
def add_up_unlocks(state: State, members: np.ndarray) -> None:
    """Give each of these ready items its share, by effort, of the worth of every head that waits for it."""
    roadmap, marks = state.roadmap, state.chain[_row(state, MARKS)]
    for start in range(0, len(members), MARK_BITS):
        group = members[start : start + MARK_BITS]
        marks[:] = 0
        for bit, index in enumerate(group):
            marks[index], state.items[index].unlocks = 1 << bit, 0.0
        _pass_marks_to_heads(state)
        for index, head in enumerate(state.items[: roadmap.items]):
            if marks[index] and not head.ready and fits(roadmap, roadmap.time + head.chain_effort):
                for bit in range(len(group)):
                    if marks[index] >> bit & 1:
                        member = state.items[group[bit]]
                        member.unlocks += worth(head) * member.effort / head.chain_effort


@kernel
def _pass_marks_to_heads(state: State) -> None:
    """Each open item gets the bits of all the items in its chain."""
    marks = state.chain[_row(state, MARKS)]
    for index in state.chain[_row(state, ORDER)]:
        item, bits = state.items[index], marks[index]
        if item.position == OPEN:
            for link in state.links[item.first_link : item.first_link + item.links]:
                bits |= marks[link]
            marks[index] = bits


@kernel
def _magnitudes(head: Record) -> tuple[int, int]:
    """These change before a total has shrunk to a sixteenth."""
    return math.frexp(max(head.chain_worth, TINY))[1] // 4, math.frexp(max(head.chain_effort, TINY))[1] // 4


@kernel
def _row(state: State, row: int) -> slice:
    start = row * len(state.items)
    return slice(start, start + state.roadmap.items)
