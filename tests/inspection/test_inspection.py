import csv
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from allot.envs.interface import Mix
from allot.envs.simulator import lane_of
from allot.errors import UserError
from allot.evaluation.playing import play
from allot.evaluation.rules import tune_rules
from allot.problems.inspection.layout import belief
from allot.problems.inspection.state import FAILING, PATTERNS, PRESENT, PROBED, READS_FAIL, STOP
from allot.problems.registry import make_problem
from tests.runs import allot

pytestmark = pytest.mark.usefixtures("in_tmp")
MAP = np.array([[0, 1, 2, 0], [1, 2, 2, 1], [0, 1, 1, 0]], np.uint8)
CLEAN = "lot,wafer,x,y,result\nA,1,-1,5,pass\nB,1,0,0,fail\nA,1,0,5,fail\nA,2,3,3,pass\nA,1,0,6,pass\n"


def write_maps(*maps, **changes):
    cells, offsets = np.concatenate([grid.ravel() for grid in maps]), np.cumsum([0, *(grid.size for grid in maps)])
    np.savez("maps.npz", **{"cells": cells, "offsets": offsets, "shapes": [grid.shape for grid in maps]} | changes)


def envs_on(grid, **settings):
    write_maps(grid)
    problem = make_problem("inspection", data="maps.npz", **settings)
    return problem.episodes(problem.source.unseen.tickets)


def table(text, **settings):
    Path("dies.csv").write_text(text, encoding="utf-8")
    return make_problem("inspection", data="dies.csv", **settings).maps


def probe(envs, *moves):
    return [envs.make_moves(np.array([move])).reward[0] for move in moves]


def any_probe(envs, rng):
    return (
        envs.observation.mask * (np.arange(envs.spec.slots) > 0) * (1 + rng.random(envs.observation.mask.shape))
    ).argmax(1)


def test_rewards_and_metrics_on_paper():
    envs = envs_on(MAP, value=2, cost=0.25)
    assert probe(envs, 1 + 2, 1 + 4, 1 + 5, STOP) == [1.75, -0.25, 1.75, 0]
    (result,) = envs.finished()
    assert [result[name] for name in ("catch_rate", "probes", "escapes", "net_value")] == [2 / 3, 3, 1, 3.25]


@pytest.mark.parametrize(("budget", "tile", "probes"), [(0.25, 1, 2), (3, 1, 3), (3, 4, 3), (3000, 2, 8), (0.01, 1, 1)])
def test_the_budget_is_a_count_or_a_share_and_a_tile_never_exceeds_it(budget, tile, probes):
    envs, rng = envs_on(MAP, budget=budget, tile=tile, objective="catch_rate"), np.random.default_rng(0)
    while not envs.closing[0]:
        assert not envs.observation.mask[0, 0]  # there is no stopping
        envs.step(any_probe(envs, rng))
    assert envs.finished()["probes"] == probes


def test_beliefs_start_at_the_prior_and_move_only_nearby():
    grid = np.ones((12, 12), np.uint8)
    grid[1, 1] = 2
    envs = envs_on(grid)
    tiles = lane_of(envs.batch.states, 0).tiles[:144].reshape(12, 12).view(np.recarray)
    probe(envs, 1 + 13, 1 + 143)
    beliefs = belief(tiles)
    assert beliefs[1, 2] > beliefs[1, 4] > 0.11 and beliefs[11, 10] < 0.08
    assert beliefs[5:8] == pytest.approx(0.1)


def test_the_policy_sees_nothing_of_unprobed_dies():
    problem, rng = make_problem("inspection", size=16, no_pattern=0), np.random.default_rng(0)
    ours, theirs = (problem.episodes(problem.source.test.tickets[:4]) for _ in range(2))
    for _ in range(40):
        dies, states = theirs.batch.states.dies, theirs.batch.states
        hidden = (dies & (PRESENT | PROBED) == PRESENT) * np.uint8(FAILING | READS_FAIL)
        dies ^= hidden
        states.wafer["failing"], states.lot["pattern"], states.lot["background"] = 0, 0, 1
        theirs.look()
        dies ^= hidden
        assert all(np.array_equal(*pair) for pair in zip(ours.observation, theirs.observation, strict=True))
        actions = any_probe(ours, rng)
        for envs in (ours, theirs):
            envs.step(actions)


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.integers(4, 20), st.sampled_from([None, 2, 3]), st.integers(1, 3), st.integers(0, 99))
def test_each_region_offers_its_best_open_tile_until_every_die_is_probed_once(size, tile, lot_size, seed):
    problem = make_problem("inspection", size=size, tile=tile, lot_size=lot_size, no_pattern=0.2, shortlist=14)
    envs, rng = problem.episodes(problem.source.test.tickets[seed : seed + 1]), np.random.default_rng(seed)
    state, total = lane_of(envs.batch.states, 0), 0.0
    while not envs.closing[0]:
        for region, move in zip(state.regions, envs.batch.moves[0, 1:], strict=True):
            best = state.keys[region.start : region.stop].max(initial=-np.inf)
            assert (move < 0) if best == -np.inf else state.keys[state.tiles[move - 1].place] == best
        assert np.isfinite(envs.observation.candidates).all() and np.isfinite(envs.observation.context).all()
        total += envs.step(any_probe(envs, rng)).reward[0]
    (result,) = envs.finished()
    assert (result["probes"], result["catch_rate"], result["escapes"]) == (lot_size * state.wafer.dies, 1, 0)
    assert result["net_value"] == pytest.approx(total)


def test_generated_wafers_follow_the_settings_and_the_level():
    problem = make_problem("inspection", size=24, misses=0.2, false_alarms=0.1)
    for level, difficulty in enumerate((0, 0.5, 1)):
        states = problem.training_envs(1000, 0, Mix.only(level, 3, randomised=0.7)).batch.states
        present, failing, reads = (states.dies & bit > 0 for bit in (PRESENT, FAILING, READS_FAIL))
        shares = (states.lot["pattern"] == 0).mean(), 1 - reads[failing].mean(), reads[present & ~failing].mean()
        assert shares == pytest.approx(np.multiply(difficulty, (0.7, 0.2, 0.1)), abs=0.04)
        assert (states.lot["cost"] != 0.15).mean() == pytest.approx(0.7, abs=0.05)
    assert len(set(states.lot["pattern"])) == len(PATTERNS)


@pytest.mark.parametrize("carry", [0, 0.6])
def test_a_lot_is_one_episode_that_carries_belief_and_memory_but_no_return(carry):
    problem, rng = make_problem("inspection", size=12, lot_size=2, carry=carry), np.random.default_rng(0)
    envs = problem.episodes(problem.source.test.tickets[:1])
    for _ in range(20):
        envs.step(any_probe(envs, rng))
    assert envs.step(np.zeros(1, int)).terminated[0] and not envs.first[0] and not envs.closing[0]
    assert np.allclose(belief(lane_of(envs.batch.states, 0).tiles.view(np.recarray)), 0.1) == (carry == 0)


def test_informed_rules_beat_blind_ones():
    settings = {"size": 24, "no_pattern": 0, "budget": 0.25, "objective": "catch_rate", "validation_instances": 200}
    scores = tune_rules(make_problem("inspection", **settings))["validation"]
    assert scores["random"] == pytest.approx(0.25, abs=0.02)
    assert min(scores["belief"], scores["logistic"]) > 0.5 > max(scores["raster"], scores["edge_first"])


def test_results_come_in_the_files_order_whatever_the_sizes():
    write_maps(*(np.full((side, side), 2, np.uint8) for side in (3, 70, 5, 20, 4)), labels=list("abcde"))
    problem = make_problem("inspection", data="maps.npz", budget=10**6, objective="catch_rate")
    tickets = problem.source.unseen.tickets
    assert play(problem, lambda seen, _: seen.mask.argmax(1), tickets)["probes"].tolist() == [9, 4900, 25, 400, 16]
    assert problem.groups(tickets).tolist() == list("abcde")


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "Sort results\r\nLot ID;Wafer ID;Die X;Die Y;HBIN\r\n"
        "A;1;-1;5;1\r\nB;1;0;0;7\r\n;;;;\r\nA;1;0;5,0;12\r\nA;2;+3;3;1\r\nA;1;0;6;1\r\n",
        CLEAN.replace("result", "Pass").replace("pass", "TRUE").replace("fail", "0"),
        CLEAN.replace("result", "fail").replace(",pass", ",0").replace("0,fail", "0,1").replace("5,fail", "5,F"),
    ],
)
def test_a_table_of_dies_as_people_save_it(text):
    maps = table(text)
    assert maps.names == ["A/1", "A/2", "B/1"] and maps.lots.tolist() == [(0, 2), (2, 1)]
    assert [maps.grid(wafer).tolist() for wafer in range(3)] == [[[1, 2], [0, 1]], [[1]], [[2]]]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("0,fail", "0,1", "line 3, column result: '1' is neither pass nor fail"),
        ("-1,5", "1.5,5", "line 2, column x: '1.5' is not a whole number"),
        ("-1,5", "-90000,5", "wafer A/1 spans 90,001"),
        ("A,2", "Total,2", "row of totals"),
        ("A,1,0,6,pass", "A,1,0,15,pass\nA,1,0,25,pass", "steps of 1 and 10"),
        ("A,2", "A,", "line 5, column wafer"),
        ("result", "colour", "no column of results"),
    ],
)
def test_a_mistake_in_a_table_is_named(old, new, message):
    with pytest.raises(UserError, match=message):
        table(CLEAN.replace(old, new))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"offsets": [0, 11]}, "offsets"),
        ({"shapes": [[3, 5]]}, "offsets"),
        ({"cells": MAP.ravel() * 4}, "map 0 has a cell other than"),
        ({"cells": MAP.ravel() * 0}, "map 0 has no die"),
        ({"labels": np.array([{}])}, "plain arrays"),
    ],
)
def test_a_mistake_in_an_archive_is_named(changes, message):
    write_maps(MAP, **changes)
    with pytest.raises(UserError, match=message):
        make_problem("inspection", data="maps.npz")


def test_solve_names_unprobed_dies_or_says_stop():
    small = "env.size=8 env.validation_instances=4 env.test_instances=4 agent.envs=8 steps=64"
    allot(f"train experiment=inspection_gru {small} env.objective=catch_rate env.budget=0.5 run_dir=run")
    results = {
        "fresh": lambda x, y: "",
        "begun": lambda x, y: "fail" * (y == 0),
        "spent": lambda x, y: "pass" * (y < 3),
    }
    rows = [
        f"L,{name},{x + 10},{y},{result(x, y)}\n"
        for name, result in results.items()
        for x in range(6)
        for y in range(6)
    ]
    Path("now.csv").write_text("lot,wafer,x,y,result\n" + "".join(rows))
    for tile in (1, 4):
        allot(f"solve policy=run input=now.csv env.next_dies=13 env.tile={tile}")
        with Path("plan.csv").open() as file:
            plan = list(csv.DictReader(file))
        fresh, begun = (
            {(int(row["x"]), int(row["y"])) for row in plan if row["wafer"] == f"L/{name}"}
            for name in ("fresh", "begun")
        )
        assert 13 <= len(fresh) <= 18 and len(begun) == 12 and len(plan) == len(fresh) + len(begun) + 1
        assert all(10 <= x < 16 and 0 < y < 6 for x, y in begun)
        assert (plan[-1]["wafer"], plan[-1]["action"]) == ("L/spent", "stop")
        assert plan[-1]["reason"] == "The budget of 18 probes is spent: 18 dies have a result."
    with pytest.raises(UserError, match="has dies with no result"):
        allot("evaluate policy=run env.data=now.csv")
