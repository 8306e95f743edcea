"""What is recommended, on scores from paper and on the problems."""

import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import allot as api
from allot.envs.interface import episode_dtype
from allot.envs.simulated import tickets_for
from allot.errors import UserError
from allot.evaluation import fitting
from allot.evaluation.choice import Yardstick
from allot.evaluation.results import Results
from allot.evaluation.rules import tune_rules, with_recommendation
from allot.evaluation.statistics import resampled_difference
from allot.metric import Guard, Metric
from allot.problems.cluster.rules import FITTED_FORMULA
from allot.problems.registry import make_problem
from allot.problems.source import Sample
from tests.runs import ROOT, TINY, allot

RETURN, WAIT = Metric("return"), Metric("wait", higher_is_better=False, is_duration=True)
GUARDS = (Guard(WAIT, 1.5),)
NOISE = np.array([-1, 1, -1, 1, 0, 0])
SCENARIO = ROOT / "examples/scenarios/vram_squeeze.yaml"


def episodes(returns, wait=3600):
    rows = np.zeros(len(NOISE), episode_dtype(("wait",)))
    rows["return"], rows["wait"] = returns, wait
    return rows


@pytest.mark.parametrize(
    ("guard", "today", "kept", "broken"),
    [
        (Guard(WAIT, 1.5), 10, 15, 15.1),
        (Guard(WAIT, 1.0), 0, 0, 1),
        (Guard(RETURN, 2), 10, 5, 4.9),
        (Guard(RETURN, 2), -10, -15, -15.1),
        (Guard(Metric("use", is_share=True), 0.01), 0.88, 0.87, 0.869),
    ],
)
def test_a_guard_is_kept_up_to_its_limit(guard, today, kept, broken):
    assert guard.excess(kept, today) == guard.excess(np.nan, today) == 0 < guard.excess(broken, today)


@pytest.mark.parametrize(
    ("policys", "chosen"),
    [
        (episodes(20 + NOISE), "policy"),
        (episodes(99 + NOISE, wait=6000), "tuned"),  # it breaks the guard
        (episodes(14 + NOISE), "tuned"),  # it beats today's way, but not the rule
        (episodes(16 + 20 * NOISE), "tuned"),  # its lead may be luck
    ],
)
def test_the_policy_is_chosen_only_if_it_is_best_safe_and_clearly_better_than_today(policys, chosen):
    rules = {"best": "tuned", "proposed": "tuned", "validation": {"today": 10, "tuned": 15}}
    assert with_recommendation(rules, Yardstick(RETURN, GUARDS, episodes(10)), policys)["recommended"] == chosen


@pytest.mark.parametrize(
    ("tested", "recommended", "standing", "words"),
    [
        (episodes(20 + NOISE, 5000), "new", 1, "confirms that.*from 10.00 to 20.00.*wait 83.3 minutes against 60"),
        (episodes(11 + 9 * NOISE), "new", 0, "that gain is not clear"),
        (episodes(20, 9000), "old", -1, "Keep today's way, old.*did not hold.*2.5 hours, where the guard allows 90"),
        (episodes(5 + NOISE), "old", -1, "did not hold on the test .it is clearly worse"),
    ],
)
def test_the_test_confirms_the_choice_or_takes_it_back(tested, recommended, standing, words):
    rules = {"best": "new", "chosen": "new", "proposed": "new", "parameters": {}}
    played, sample = {"old": episodes(10), "new": tested}, Sample(tickets_for(range(6), 0))
    results = Results(RETURN, played, rules, (), sample, reported=(WAIT,), today="old", guards=GUARDS)
    assert (results.recommended, results.standing) == (recommended, standing) and re.search(words, results.verdict)
    assert results.tested_rules["recommended"] == results.tested_rules["proposed"] == recommended


@pytest.mark.parametrize("weeks", [8, 15, 40])
def test_the_interval_over_weeks_holds_the_true_ratio(weeks, monkeypatch):
    monkeypatch.setattr("allot.evaluation.statistics.RESAMPLES", 300)
    rng, held = np.random.default_rng(0), 0
    for _ in range(300):
        shocks = rng.normal(size=weeks + 1)
        todays = np.exp(0.9 * shocks[1:] + 0.45 * shocks[:-1])  # a busy week spills into the next
        ours = 0.5 * todays * rng.lognormal(-0.08, 0.4, weeks)
        low, high = resampled_difference(ours, todays, np.ones(weeks)).interval
        held += low <= -0.5 * todays.mean() <= high
    assert held >= 0.9 * 300


def test_a_fit_finds_the_lowest_cost_on_either_scale():
    def costs(rows, rng):
        return [np.log(rate / 0.02) ** 2 + (shift + 3) ** 2 for rate, shift in rows]

    assert fitting.fit([(1e-3, 10), (-5, 5)], costs, seed=0) == pytest.approx((0.02, -3), rel=0.1)
    assert fitting.fit([(0, 1)], lambda rows, _: [abs(x - 0.8) for (x,) in rows], 0) == pytest.approx([0.8], abs=0.02)


def test_solve_follows_the_rule_that_beats_a_weak_policy(in_tmp, quick_runs, capsys):
    allot(f"train {TINY['ppo']} steps=64 run_dir=run")
    best = json.loads(Path("run/results.json").read_text())["recommended"]
    plans = {rule: api.solve("run", input=SCENARIO, out=None, rule=rule).rows for rule in (None, best, "policy")}
    assert best != "policy" and plans[None] == plans[best] != plans["policy"]
    assert f"follows the rule {best}, as recommended. To use the policy" in capsys.readouterr().out


def test_rules_are_compared_and_followed_without_a_policy(in_tmp, quick_runs, capsys):
    results = api.evaluate({"env.test_instances": 16, "tracking.enabled": False}, env="ordering", out="rules")
    assert "policy" not in results.scores and f"Use the rule {results.recommended}." in results.verdict
    backlog = ROOT / "examples/enterprise_architecture.csv"
    allot(f"solve env=ordering input={backlog} out=alone.csv")
    allot(f"solve policy=rules input={backlog} out=saved.csv")
    assert Path("alone.csv").read_text() == Path("saved.csv").read_text()
    with pytest.raises(UserError, match="holds tuned rules, and no policy"):
        api.load("rules")
    with pytest.raises(UserError, match="needs policy=RUN or, to use the rules alone, env=NAME"):
        allot("evaluate")


def test_on_a_scheduling_log_the_work_done_is_guarded(in_tmp, quick_runs):
    rng = np.random.default_rng(0)
    rows = (f"{100 * row},{rng.choice([60, 60, 1500])}\n" for row in range(600))
    Path("log.csv").write_text("submit,duration\n" + "".join(rows))
    results = api.evaluate({"env.data": "log.csv", "env.gpus.count": 3, "tracking.enabled": False}, env="scheduling")
    work = {name: metrics["work_done"] for name, metrics in results.metrics.items()}
    assert results.today == "fifo" and 0 < work["fifo"] < 1 and work[results.recommended] >= work["fifo"] - 0.01


def test_a_problem_with_one_rule_gets_a_report(in_tmp):
    allot("evaluate env=gym env.id=CartPole-v1 env.test_instances=3 env.validation_instances=3 out=alone")
    assert "random is the only rule" in Path("alone/report.html").read_text()


def test_a_rule_that_breaks_a_guard_on_validation_is_made_gentler():
    guards = dict.fromkeys(("mean_wait", "p99_wait", "wait_wide", "utilisation")) | {"longest_wait": 1.1}
    problem = make_problem("cluster", capacity=8, episode_jobs=200, validation_instances=8, guards=guards)
    bold = replace(FITTED_FORMULA, bounds=(), grid=[(81.0, 1, 0, 0)])
    problem.rules = (problem.rules[0], replace(bold, name="bold", gentler=None), bold)
    rules = tune_rules(problem)
    assert rules["broken"]["bold"] and not rules["broken"]["fitted_formula"]
    assert rules["parameters"]["fitted_formula"]["hours"] < 81
