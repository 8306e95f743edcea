import csv
import itertools
import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from allot.errors import UserError
from allot.evaluation.guides import PolicyGuide, RuleGuide
from allot.evaluation.playing import RuleActor, play, play_simulated
from allot.evaluation.search import Search
from allot.problems.registry import make_problem
from allot.problems.scheduling.rules import EDF
from tests.runs import ROOT, TINY, allot, learner_of
from tests.scenarios import scheduling_of

STORED = ROOT / "tests/data/stored"


def scenario(name, jobs, gpus=((16, 1.0, 0.25),), tick_limit=50):
    gpu_keys, job_keys = (
        ("vram_capacity", "speed_multiplier", "cost_per_step"),
        ("remaining_runtime", "deadline", "arrival"),
    )
    return {
        "scenario_id": name,
        "tick_limit": tick_limit,
        "gpus": [{"gpu_id": f"g{at}", **dict(zip(gpu_keys, gpu, strict=True))} for at, gpu in enumerate(gpus)],
        "jobs": [
            {"job_id": f"j{at}", "vram_requirement": 8, "priority": "low", **dict(zip(job_keys, job, strict=True))}
            for at, job in enumerate(jobs)
        ],
    }


@pytest.mark.parametrize("keys", ["", "network.gru=8", "env=ordering"])
def test_one_episode_is_the_greedy_plan_and_more_are_never_worse(keys):
    learner = learner_of(f"{TINY['ppo']} {keys}")
    problem, policy, tickets = learner.problem, learner.policy(), learner.problem.source.test.tickets
    greedy = play(problem, policy.act, tickets)["return"]
    one, many = (play(problem, Search(problem, PolicyGuide(policy), count), tickets)["return"] for count in (1, 50))
    assert one.tolist() == greedy.tolist()
    assert (many >= greedy).all() and many.mean() > greedy.mean() + 1


def test_search_plays_exactly_its_budget_and_remembers_its_plans(monkeypatch):
    problem, lanes = make_problem("scheduling", test_instances=3), []
    play_round = Search._play
    monkeypatch.setattr(
        Search, "_play", lambda self, tickets, *rest: lanes.append(len(tickets)) or play_round(self, tickets, *rest)
    )
    search = Search(problem, RuleGuide(EDF, ()), 30)
    episodes = play(problem, search, problem.source.test.tickets)
    assert play(problem, search, problem.source.test.tickets[2:])["return"] == episodes["return"][2]
    assert sum(lanes) == 3 * 30


def test_search_leaves_scenarios_with_later_arrivals_to_the_greedy_plan():
    # Giving up the long job saves the two short ones, which only hindsight knows if they arrive later.
    problem = scheduling_of(
        *(scenario(str(arrival), [(5, 4, 0), (2, 5, arrival), (2, 5, arrival)]) for arrival in (0, 1))
    )
    searched = play(problem, Search(problem, RuleGuide(EDF, ()), 100), problem.source.planned)
    assert play(problem, RuleActor(EDF, ()), problem.source.planned)["completed"].tolist() == [1, 1]
    assert searched["completed"].tolist() == [2, 1]


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    st.lists(st.tuples(st.integers(1, 4), st.integers(2, 4), st.integers(0, 2)), min_size=1, max_size=3),
    st.lists(
        st.tuples(st.sampled_from([4, 16]), st.sampled_from([0.75, 2.0]), st.sampled_from([0, 1.25])),
        min_size=2,
        max_size=2,
    ),
    st.integers(3, 5),
)
def test_the_exact_solver_finds_what_trying_every_plan_does(jobs, gpus, tick_limit):
    problem = scheduling_of(scenario("s", jobs, gpus, tick_limit), every_tick=True)
    plans = np.array(list(itertools.product(range(1 + 2 * len(jobs)), repeat=tick_limit))).T
    envs = problem.episodes(problem.source.planned.repeat(plans.shape[1]))
    envs.follow_plans(plans)
    solved = problem.solve_exactly(play_simulated(problem, RuleActor(EDF), problem.source.planned), 10)
    assert [solved.episodes["return"][0], solved.bounds[0]] == pytest.approx([envs.finished()["return"].max()] * 2)


def test_the_commands_search_and_show_the_gap(in_tmp, capsys):
    policy, file = STORED / "format1_scheduling_dqn", ROOT / "examples/scenarios/let_one_go.yaml"
    allot(f"evaluate policy={policy} env.data={file} search=200 exact=5 out=judged")
    results = json.loads(Path("judged/results.json").read_text())
    assert results["exact"]["proved_optimal"] == 1 and "0.00 above the policy" in capsys.readouterr().out
    assert results["scores"]["edf"] == pytest.approx(results["exact"]["bound"])

    allot(f"solve policy={policy} input={file} search=200 log=ticks.csv")
    ticks = csv.DictReader(Path("ticks.csv").read_text().splitlines())
    assert sum(float(tick["reward"]) for tick in ticks) == pytest.approx(results["exact"]["score"])
    assert Path("plan_picture.png").exists()


@pytest.mark.parametrize("stored", ["inspection_ppo", "strategy_ppo", "lake_tabular"])
def test_search_is_refused_where_the_future_is_hidden(stored, in_tmp):
    with pytest.raises(UserError, match="would see the future"):
        allot(f"evaluate policy={STORED}/format1_{stored} search=4")
