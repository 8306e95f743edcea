"""What a policy sees: the budget left, and each ready item with the best chain of work that it leads to.

A rate is worth for each unit of effort. Features are ratios, so units and the number of items do not matter.
"""

import math

import numpy as np

from allot.envs.kernels import bound, kernel, write
from allot.problems.ordering.chains import (
    MOST_TIED_MEMBERS,
    TINY,
    add_up_unlocks,
    are_tied,
    chain_rate,
    collect_chain,
    keeps_totals,
    pass_on_best_rates,
    walk_tied_chains,
)
from allot.problems.ordering.earnings import EARLY_PICKS, earnings, fits, penalty, worth
from allot.problems.ordering.state import OPEN, State, World

# In the order in which they are written below. Each is shifted and scaled to lie near -1 to 1.
CONTEXT = (
    "budget_left",
    "budget_over_open_effort",
    "usual_effort_over_budget_left",
    "horizon_left",
    "horizon_beyond_budget",
    "usual_effort_over_horizon",
    "early_picks_left",
    "per_open_item",
    "top_chain_rate",
    "top_own_rate",
)
FEATURES = (
    "fits",
    "rate",
    "chain_rate",
    "on_top_chain",
    "rate_among_ready",
    "rate_over_chain_rate",
    "effort",
    "chain_effort",
    "effort_over_budget_left",
    "chain_effort_over_budget_left",
    "earnings",
    "penalty",
    "has_penalty",
    "delay_to_top_chain",
    "unlocks",
    "better_effort",
    "fill",
    "worth",
)


@kernel
def observe(state: State, world: World, context: np.ndarray, candidates: np.ndarray, moves: np.ndarray) -> None:
    roadmap = state.roadmap
    items = state.items[: roadmap.items]
    if keeps_totals(state):
        top_rate, slots = _rate_chains_from_totals(state, moves)
    else:
        top_rate = _rate_chains(state)
        slots = _shortlist(state, moves)
    open_effort = open_worth = top_own_rate = TINY
    for item in items:
        if item.position == OPEN:
            open_effort += item.effort
            open_worth += worth(item)
            if item.ready and fits(roadmap, roadmap.time + item.effort):
                top_own_rate = max(top_own_rate, worth(item) / item.effort)
    still_open, left = roadmap.items - roadmap.picked, max(roadmap.budget - roadmap.time, TINY)
    usual_effort = open_effort / still_open
    write(
        context,
        (
            2.0 * left / roadmap.budget - 1.0,
            2.0 * left / open_effort - 1.0,
            3.0 * usual_effort / left,
            2.0 * (1.0 - roadmap.time / roadmap.horizon) - 1.0,
            4.0 * (1.0 - roadmap.budget / roadmap.horizon) - 1.0,
            8.0 * usual_effort / roadmap.horizon,
            0.7 * max(EARLY_PICKS - roadmap.picked, 0),
            4.0 / still_open,
            0.5 * top_rate * open_effort / open_worth - 1.0,
            2.0 * top_own_rate / top_rate - 1.0,
        ),
    )

    # What a usual item at the best rate loses by waiting for another: the yardstick for an early pick's penalty.
    per_delay = roadmap.horizon / (top_rate * usual_effort * usual_effort)
    for slot in range(slots):
        item = items[moves[slot]]
        rate, finish = worth(item) / item.effort, roadmap.time + item.effort
        better_effort, fill = _look_past(state, moves[slot], left)
        write(
            candidates[slot],
            (
                2.0 * fits(roadmap, finish) - 1.0,
                3.0 * rate / top_rate - 1.0,
                6.0 * (item.best_rate / top_rate - 1.0) + 1.0,
                2.0 * (item.best_rate >= top_rate),
                3.0 * rate / top_own_rate - 2.0,
                2.0 * rate / max(item.best_rate, TINY) - 1.0,
                item.effort / usual_effort - 1.0,
                0.5 * item.best_effort / usual_effort - 1.0,
                3.0 * item.effort / left,
                2.0 * item.best_effort / left,
                earnings(roadmap, item, finish, roadmap.picked) / (top_rate * usual_effort),
                penalty(roadmap, item, roadmap.picked) * per_delay,
                2.0 * (penalty(roadmap, item, roadmap.picked) > 0),
                4.0 * (1.0 - item.best_rate / top_rate) * item.effort / usual_effort,
                item.unlocks * still_open / open_worth * 0.5,
                2.0 * better_effort / left,
                2.0 * fill * open_effort / (open_worth * left),
                math.log(0.05 + worth(item) * still_open / open_worth),
            ),
        )
    bound(context)
    bound(candidates[:slots])


@kernel
def _rate_chains(state: State) -> float:
    """Give each ready item the best rate of any chain through it that fits the budget. Returns the best of all."""
    roadmap, top_rate = state.roadmap, TINY
    for item in state.items[: roadmap.items]:
        item.best_rate, item.best_effort, item.unlocks = 0.0, item.effort, 0.0
    for index in range(roadmap.items):
        head = state.items[index]
        if head.position != OPEN:
            continue
        length = collect_chain(state, index)
        if fits(roadmap, roadmap.time + head.chain_effort):
            rate = chain_rate(head)
            top_rate = max(top_rate, rate)
            for place in range(length):
                member = state.items[state.chain[place]]
                member.unlocks += worth(head) * member.effort / head.chain_effort * (place > 0)
                if rate > member.best_rate:
                    member.best_rate, member.best_effort = rate, head.chain_effort
    return top_rate


@kernel
def _rate_chains_from_totals(state: State, moves: np.ndarray) -> tuple[float, int]:
    """For a large roadmap, what `_rate_chains` and `_shortlist` give."""
    top_rate = pass_on_best_rates(state)
    slots, walked = _shortlist(state, moves), 0
    for slot in range(slots):
        rate, is_new = state.items[moves[slot]].best_rate, True
        for earlier in moves[:slot]:
            is_new &= state.items[earlier].best_rate != rate
        if is_new and rate > 0:
            walked += walk_tied_chains(state, rate, MOST_TIED_MEMBERS - walked)
    if walked:
        top_rate = pass_on_best_rates(state)
        _shortlist(state, moves)
    add_up_unlocks(state, moves[:slots])
    return max(top_rate, TINY), slots


@kernel
def _shortlist(state: State, moves: np.ndarray) -> int:
    """Offer the ready items or, if they are too many, those with the best chains. Returns how many."""
    slots, weakest = 0, 0
    for index, item in enumerate(state.items[: state.roadmap.items]):
        if not item.ready:
            continue
        if slots < len(moves):
            moves[slots] = index
            slots += 1
        elif item.best_rate > state.items[moves[weakest]].best_rate:
            moves[weakest] = index
        else:
            continue
        weakest = 0
        for slot in range(slots if slots == len(moves) else 0):
            if state.items[moves[slot]].best_rate < state.items[moves[weakest]].best_rate:
                weakest = slot
    return slots


@kernel
def _look_past(state: State, index: int, left: float) -> tuple[float, float]:
    """The effort of the items with better chains, and the worth of this one with the best chain that fits after it."""
    item, better_effort, next_worth = state.items[index], 0.0, 0.0
    for other_index, other in enumerate(state.items[: state.roadmap.items]):
        if other.position == OPEN and other_index != index:
            better_effort += other.effort * (other.best_rate > item.best_rate)
            if other.chain_worth > next_worth:
                if keeps_totals(state) and are_tied(other.chain_effort, left - item.effort):
                    collect_chain(state, other_index)
                if other.chain_effort <= left - item.effort:
                    next_worth = other.chain_worth
    return better_effort, (worth(item) + next_worth) * (item.effort <= left)
