import csv
import itertools
import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from allot.envs.interface import Mix
from allot.errors import UserError
from allot.evaluation.playing import RuleActor, play, play_simulated
from allot.problems.registry import make_problem
from tests.runs import ROOT, SHARED, TINY, allot

pytestmark = pytest.mark.usefixtures("in_tmp")
REFERENCE = SHARED / "reference/ordering"
CLEAN = "id,value,effort,risk,depends_on\nA,10,2.5,0.25,\nB 2,20,1,0.5,A\nC,30,4,0,A;B 2\n"


def item(name, value, effort, risk=0.0, depends_on=()):
    return {"id": name, "value": value, "effort": effort, "risk": risk, "depends_on": list(depends_on)}


def problem_of(items, budget=10, horizon=20, risk_tolerance=0.5, **settings):
    terms = {"budget": budget, "horizon": horizon, "risk_tolerance": risk_tolerance}
    Path("one.jsonl").write_text(json.dumps({"roadmap_id": "r", **terms, "items": items}))
    return make_problem("ordering", data="one.jsonl", **settings)


def rewards_of(problem, order):
    envs = problem.episodes(problem.source.unseen.tickets)
    return [envs.make_moves(np.array([index])).reward[0] for index in order if not envs.closing[0]]


def backlog(text, **settings):
    Path("backlog.csv").write_text(text, encoding="utf-8")
    return make_problem("ordering", data="backlog.csv", **settings).file


def test_one_reward_for_the_whole_on_paper():
    # a and d are too risky, but d is fourth; d ends exactly on the budget, and e after it.
    items = [item("a", 100, 2, 0.6), item("b", 10, 2, 0.5), item("c", 20, 1), item("d", 50, 5, 0.8), item("e", 999, 1)]
    total = (40 * 0.9 - 12) + 5 * 0.8 + 20 * 0.75 + 10 * 0.5
    assert rewards_of(problem_of(items), range(5)) == pytest.approx([0, 0, 0, total])


def test_efforts_that_add_up_to_the_budget_fit_it():
    assert rewards_of(problem_of([item("a", 0, 0.1), item("b", 1, 0.2)], budget=0.3, horizon=0.6), [0, 1])[
        -1
    ] == pytest.approx(0.5)


@st.composite
def item_lists(draw):
    items = []
    for index in range(draw(st.integers(1, 5))):
        needs = draw(st.sets(st.sampled_from([each["id"] for each in items]), max_size=3)) if items else ()
        figures = draw(st.integers(0, 50)), draw(st.integers(1, 8)), draw(st.sampled_from([0, 0.3, 0.9]))
        items.append(item(f"i{index}", *figures, sorted(needs)))
    return draw(st.permutations(items))


@settings(derandomize=True, deadline=None, max_examples=30, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(item_lists(), st.integers(1, 25), st.integers(5, 40))
def test_the_optimum_is_the_best_ordering_and_play_keeps_prerequisites(items, budget, horizon):
    problem, names = problem_of(items, budget, horizon), [each["id"] for each in items]
    tickets = problem.source.unseen.tickets

    def is_allowed(order):
        return all(
            order.index(names.index(need)) < order.index(index)
            for index in order
            for need in items[index]["depends_on"]
        )

    orders = filter(is_allowed, itertools.permutations(range(len(items))))
    assert problem.optimum(tickets)[0] == pytest.approx(max(sum(rewards_of(problem, order)) for order in orders))
    rng = np.random.default_rng(0)

    def act(seen, first):
        assert np.isfinite(seen.context).all() and np.isfinite(seen.candidates).all()
        return (seen.mask + rng.random(seen.mask.shape)).argmax(1)

    for positions in play_simulated(problem, act, tickets.repeat(8)).batch.states.items["position"][:, : len(items)]:
        assert sorted(positions) == list(range(len(items))) and is_allowed(positions.argsort().tolist())


def test_a_short_list_keeps_the_items_that_lead_somewhere():
    items = [item("dull", 2, 1), item("fair", 5, 1), item("key", 0, 1), item("prize", 90, 1, 0, ["key"])]
    problem = problem_of(items, slots=2)
    assert set(problem.episodes(problem.source.unseen.tickets).batch.moves[0]) == {1, 2}


def test_features_do_not_depend_on_units():
    def seen(money, time):
        items = [
            item("a", 9 * money, 2 * time, 0.6),
            item("b", 5 * money, 3 * time),
            item("c", 40 * money, time, 0.2, "b"),
        ]
        problem = problem_of(items, 5 * time, 8 * time)
        return problem.episodes(problem.source.unseen.tickets).observation

    for ours, theirs in zip(seen(1, 1), seen(1e6, 0.125), strict=True):
        assert np.allclose(ours, theirs, atol=1e-5)


def test_the_generator_follows_its_recipe():
    states = make_problem("ordering").training_envs(1500, 0, Mix((0, 1, 0))).batch.states
    items = states.items[:, :20]
    assert (np.median(items["effort"]), np.median(items["value"])) == pytest.approx((4.5, 20), abs=0.5)
    assert np.bincount(items["links"].ravel()) / items.size == pytest.approx([0.43, 0.39, 0.18], abs=0.015)
    assert set((states.roadmap["budget"] / items["effort"].sum(1)).round(1)) == {0.4, 0.6, 0.8, 1.0}


@pytest.mark.skipif(not REFERENCE.exists(), reason="needs the reference sets")
@pytest.mark.parametrize("size", [10, 20, 60])
def test_rules_and_optima_match_the_reference(size):
    with (REFERENCE / "scores.csv").open() as file:
        rows = {row["roadmap_id"]: row for row in csv.DictReader(file)}
    problem = make_problem("ordering", data=str(REFERENCE / f"items{size}.jsonl"))
    tickets = problem.source.unseen.tickets
    ours = {rule.name: play(problem, RuleActor(rule.kind, ()), tickets)["return"] for rule in problem.rules}
    for name, scores in (ours | ({"optimum": problem.optimum(tickets)} if size <= 20 else {})).items():
        assert scores == pytest.approx([float(rows[key][name]) for key in problem.file.ids], abs=1e-3)


@pytest.mark.parametrize(
    "text",
    [
        "Backlog 2027\n\nKey;Business Value;Story Points;Risk;Blocked by\r\nA;10;2,5;25%;-\r\n"
        ';;;;\r\nB 2;20;1;50 %;a\r\nC;30;4;0;"A, b 2"\r\n',
        "\ufeffID\tRISK\tValue\tEffort\tDepends On\nA\t.25\t10.0\t2.5\t\nB 2\t0.5\t20\t1\t A \nC\t0\t30\t4\tB 2|A;\n",
    ],
)
def test_a_backlog_as_people_save_it_reads_like_a_clean_one(text):
    ours, clean = backlog(text), backlog(CLEAN)
    assert clean.items.tolist() == [(10, 2.5, 0.25, 0, 0), (20, 1, 0.5, 0, 1), (30, 4, 0, 1, 2)]
    assert (ours.items.tolist(), ours.links.tolist(), ours.item_ids) == (
        clean.items.tolist(),
        [0, 0, 1],
        ["A", "B 2", "C"],
    )


def test_terms_are_options_and_what_is_assumed_is_said():
    roadmaps = backlog(CLEAN, budget=6)
    assert roadmaps.roadmaps.tolist() == [(0, 3, 6, 9, 1)]
    assert [note.split()[1] for note in roadmaps.notes if note.startswith("No ")] == ["horizon", "risk_tolerance"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("0.25,\n", "0.25,C\n", "cycle: .*A needs C"),
        ("0.5,A", "0.5,B 2", "cycle: B 2 needs B 2"),
        ("A;B 2", "A;B 3", "line 4, column depends_on: .* names 'B 3', which is no item's id. Did you mean B 2"),
        ("0.5,", "5,", "line 3, column risk: '5' is not a risk"),
        ("C,30,4", "A,30,4", "line 4, column id"),
        ("C,30,4", "Total,30,4", "row of totals"),
        ("20,1,", "20,,", "line 3, column effort"),
        ("20,1,", "20,0,", "line 3, column effort"),
        ("effort", "days", "no effort column"),
    ],
)
def test_a_mistake_in_a_backlog_is_named(old, new, message):
    with pytest.raises(UserError, match=message):
        backlog(CLEAN.replace(old, new))


def test_too_many_items_are_refused():
    with pytest.raises(UserError, match="2,000 items"):
        backlog("id,value,effort\n" + "".join(f"{index},1,1\n" for index in range(2001)))


def test_solve_writes_the_whole_order_and_a_picture():
    allot(f"train {TINY['reinforce']} run_dir=run")
    allot(f"solve policy=run input={ROOT / 'examples/enterprise_architecture.csv'} env.budget=50 out=order.csv")
    with Path("order.csv").open() as file:
        rows = list(csv.DictReader(file))
    order = [row["id"] for row in rows]
    assert [row["position"] for row in rows] == [str(number) for number in range(1, 11)]
    assert order.index("events") < order.index("customers") < order.index("portal")
    assert all((row["within_budget"] == "yes") == (float(row["finishes_at"]) <= 50) for row in rows)
    assert Path("order_picture.png").read_bytes().startswith(b"\x89PNG")
