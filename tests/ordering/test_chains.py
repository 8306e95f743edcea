from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from allot.envs.simulated import SimulatedEpisodes, any_tickets
from allot.problems.ordering.rules import CHAIN
from allot.problems.ordering.state import MOST_WALKED_ITEMS, allocate
from allot.problems.registry import make_problem

pytestmark = pytest.mark.usefixtures("in_tmp")
ITEMS = MOST_WALKED_ITEMS + 20


def large_backlog(seed, links, reach, values, efforts, **settings):
    rng, rows = np.random.default_rng(seed), []
    for index in range(ITEMS):
        needs = ";".join(f"i{other}" for other in rng.permutation(range(max(index - reach, 0), index))[:links])
        rows.append(f"i{index},{rng.choice(values)},{rng.choice(efforts)},{rng.choice([0, 0.1, 0.3])},{needs}\n")
    Path("large.csv").write_text("id,value,effort,risk,depends_on\n" + "".join(rng.permutation(rows)))
    return make_problem("ordering", data="large.csv", **settings)


@pytest.mark.parametrize(
    ("links", "reach", "values", "efforts", "settings"),
    [
        (10, 999, range(100), range(1, 14), {}),
        (10, 30, [1, 2, 3], [0.1, 0.2, 0.7], {"budget": 50}),
        (2, 999, [0, 10], [1, 2], {"slots": 70}),  # many ties
        (3, 99, [1e-3, 1, 1e12], [1e-3, 1, 1e6], {}),  # totals lose most of their digits
    ],
)
def test_running_totals_give_what_walking_every_chain_gives(links, reach, values, efforts, settings):
    problem = large_backlog(0, links, reach, values, efforts, **settings)
    tickets, rng = problem.source.planned, np.random.default_rng(0)
    walking = replace(problem.simulation, allocate=lambda _: allocate(1, ITEMS, links * ITEMS, with_totals=False))
    ours, theirs = problem.episodes(tickets), SimulatedEpisodes(walking, tickets)
    assert ours.batch.states.chain.size > theirs.batch.states.chain.size
    while not theirs.closing[0]:
        assert np.array_equal(ours.batch.moves, theirs.batch.moves)
        assert all(
            np.allclose(*pair, rtol=0, atol=1e-12) for pair in zip(ours.observation, theirs.observation, strict=True)
        )
        assert ours.rule_moves(CHAIN, np.zeros(0)) == theirs.rule_moves(CHAIN, np.zeros(0))
        slots = (theirs.observation.mask + rng.random(theirs.observation.mask.shape)).argmax(1)
        ours.step(slots)
        theirs.step(slots)


def test_the_states_that_a_checkpoint_holds_have_no_room_for_totals():
    states = large_backlog(0, 1, 9, [1], [1]).simulation.allocate(any_tickets(1))
    assert states.chain.shape == states.items.shape
