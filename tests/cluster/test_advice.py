"""From an administrator's log to a recommendation."""

import csv
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import allot as api
from allot.errors import UserError
from allot.evaluation.playing import RuleActor, play_simulated
from allot.networks.policy import Policy
from allot.problems.cluster.audit import Played
from allot.problems.cluster.orders import FCFS, SJF
from allot.problems.cluster.slurm_conf import read_slurm_conf
from allot.problems.registry import make_problem
from allot.workflows.policies import load_saved
from tests.runs import ROOT, TINY, allot, same_weights

pytestmark = pytest.mark.usefixtures("in_tmp")
LOG = "env=cluster env.data=log.csv env.capacity=8"


def write_log(jobs=600, gap=330, seed=0, **columns):
    rng = np.random.default_rng(seed)
    run = np.where(rng.random(jobs) < 0.5, rng.integers(5, 40, jobs), rng.integers(200, 2000, jobs))
    log = pd.DataFrame({"job_id": [f"j{index}" for index in range(jobs)], "runtime": run, "time_limit": 2 * run})
    log["submit"], log["gpus"] = rng.exponential(gap, jobs).cumsum().round(), rng.integers(1, 8, jobs)
    log["user"] = rng.choice(list("abcdefghijkl"), jobs)
    (log := log.assign(**columns)).to_csv("log.csv", index=False)
    return log


def results_in(folder):
    return json.loads(Path(folder, "results.json").read_text())


def replayed(problem, tickets, order=FCFS):
    return Played.of(play_simulated(problem, RuleActor(order), tickets))


def test_a_stretch_begins_as_todays_way_left_the_pool():
    write_log(gap=250)
    problem = make_problem("cluster", data="log.csv", capacity=8)
    whole = replayed(problem, problem.source.planned).jobs
    for tickets in (problem.source.test.tickets, problem.source.validation[:1]):
        jobs = replayed(problem, tickets).jobs
        new = jobs["row"] >= problem.world.windows["first_job"][tickets["key"][0]]
        assert 0 < jobs["scored"][~new].sum() < (~new).sum()  # some wait, and are scored; some run
        assert jobs["start"][:50].tolist() == whole["start"][jobs["row"][:50]].tolist()
    assert replayed(problem, problem.source.test.tickets).jobs["row"][-180:].tolist() == list(range(420, 600))


def test_a_varied_copy_has_the_same_jobs_at_other_times():
    write_log()
    problem = make_problem("cluster", data="log.csv", capacity=8)
    real, copy = (replayed(problem, problem.source.validation[at : at + 1], SJF).jobs for at in (0, 1))
    assert real[["row", "run", "size"]].tolist() == copy[["row", "run", "size"]].tolist()
    assert (real["submit"] != copy["submit"]).any() and (copy["start"] >= copy["submit"]).all()


def test_each_partition_is_replayed_as_if_it_were_alone():
    write_log(gap=200, partition=np.random.default_rng(1).choice(["a", "b", "c"], 600))

    def waits(**env):
        plan = api.solve(env={"name": "cluster", **env}, input="log.csv", rule="sjf", out=None)
        return {job: wait for job, _, _, wait, _ in plan.rows}

    assert waits(capacity={"a": 7, "b": 9}) == waits(capacity=7, where="partition:a") | waits(
        capacity=9, where="partition:b"
    )
    notes = make_problem("cluster", data="log.csv", capacity={"a": 7, "b": 9}).notes
    assert any("Left out, no env.capacity for its partition" in note for note in notes)
    with pytest.raises(UserError, match="env.capacity.d: .* no such partition"):
        waits(capacity={"d": 7})


def test_from_a_log_to_a_recommendation_and_a_plan_without_training(capsys):
    log = write_log(1500, start=lambda log: log["submit"] + 50_000)
    allot(f"evaluate {LOG} out=advice")
    results = results_in("advice")
    chosen, metrics = results["recommended"], results["metrics"]
    assert chosen not in ("fcfs", "policy") and results["broken_guards"][chosen] == []
    assert metrics[chosen]["longest_wait"] <= 1.5 * metrics["fcfs"]["longest_wait"] < metrics["sjf"]["longest_wait"]
    assert results["as_it_happened"]["mean_wait"] == 50_000
    assert results["verdict"].startswith("The replay differs from what happened: jobs waited 13.9 hours")
    assert all(words in results["verdict"] for words in ("times today's", "Who pays", "reservations for many jobs"))
    sizes = results["who_pays"]["size"]
    assert np.average([row["chosen"] for row in sizes], weights=[row["jobs"] for row in sizes]) == pytest.approx(
        metrics[chosen]["mean_wait"]
    )
    assert "99 jobs in 100 wait no longer" in Path("advice/report.html").read_text()

    allot("solve policy=advice input=log.csv out=plan.csv")
    assert f"follows the rule {chosen}, as recommended" in capsys.readouterr().out
    plan = list(csv.DictReader(Path("plan.csv").read_text().splitlines()))
    assert [row["job_id"] for row in plan] == log["job_id"].tolist()
    assert all(float(row["start"]) - float(row["submit"]) == float(row["wait"]) >= 0 for row in plan)
    allot("solve policy=advice input=log.csv out=plan.csv rule=sjf")
    assert "On validation it broke the guards on" in capsys.readouterr().out
    with pytest.raises(UserError, match="rule=policy is not one of fcfs"):
        allot("solve policy=advice input=log.csv rule=policy")

    write_log(300, seed=1)
    allot("evaluate policy=advice env.data=log.csv out=next")
    assert results_in("next")["chosen_on_validation"] == chosen


def test_a_trained_policy_starts_from_the_formula_and_resumes(quick_runs, monkeypatch):
    monkeypatch.setattr("allot.evaluation.fitting.GENERATIONS_A_PARAMETER", 2)
    write_log()
    line = f"train {TINY['ppo']} {LOG} env.episode_jobs=32 env.validation_instances=2 schedule_steps=256"
    allot(f"{line} steps=256 run_dir=whole")
    allot(f"{line} steps=128 run_dir=cut")
    allot("train resume=cut steps=256")
    assert same_weights("whole/checkpoints/final.pt", "cut/checkpoints/final.pt")

    policy, first = Policy.load("whole"), json.loads(Path("whole/history.json").read_text())["series"]
    assert first["validation/bounded_slowdown"]["0"] == pytest.approx(policy.rules["validation"]["fitted_formula"])
    assert policy.env["guide"].items() >= policy.rules["parameters"]["fitted_formula"].items()
    allot("evaluate policy=whole out=again")
    assert results_in("again")["scores"] == results_in("whole")["scores"]
    with pytest.raises(UserError, match="future"):
        allot("solve policy=whole input=log.csv search=8")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("env.capacity=80", "no job of log.csv ever waits"),
        ("env.test_jobs=590", "7 jobs for training"),
        ("env.today=fifo", "env.today=fifo is not one of the rules"),
        ("env.today=multifactor", "has yet to be tuned"),
        ("env.guards.longest=2", "Did you mean longest_wait"),
        ("env.guards.p99_wait=0.25", "For 25% worse, give 1.25"),
        ("env.guards.utilisation=1", "For one point, give 0.01"),
        ("env.reservations=5 env.backfill=false", "only with env.backfill=true"),
        ("env.slurm_conf=log.csv", "has no line such as PriorityType"),
    ],
)
def test_a_mistake_is_named_before_anything_is_written(keys, message):
    write_log()
    with pytest.raises(UserError, match=message):
        allot(f"evaluate {LOG} {keys}")
    assert not Path("runs").exists()


@pytest.mark.parametrize(
    "text",
    [
        "PriorityType=priority/multifactor\nPriorityWeightAge=1000 # was 5\nPriorityWeightJobSize=500\n"
        "priorityweightfairshare=2000\nPriorityMaxAge=1-0\nPriorityFavorSmall=YES\nPriorityWeightQOS=7\n"
        "#PriorityWeightAge=9\nPriorityDecayHalfLife=2880\nNodeName=a CPUs=4\n",
        "Configuration data as of 2024-03-01\nPriorityDecayHalfLife   = 2-00:00:00\nPriorityFavorSmall      = Yes\n"
        "PriorityMaxAge          = 24:00:00\nPriorityFlags           = \nPriorityWeightAge       = 1000\n"
        "PriorityWeightFairShare = 2000\nPriorityWeightJobSize   = 500\nPriorityWeightQOS       = 7\n"
        "PriorityWeightTRES      = (null)\n",
    ],
)
def test_a_slurm_conf_becomes_todays_way(text):
    Path("slurm.conf").write_text(text)
    priority = read_slurm_conf("slurm.conf")
    assert (priority.size_hours, priority.fair_share_hours, priority.max_age_hours) == (-12, 48, 24)
    assert priority.half_life_hours == 48 and priority.notes[0].endswith(": PriorityWeightQOS.")
    problem = make_problem("cluster", slurm_conf="slurm.conf")
    Path("slurm.conf").unlink()
    assert make_problem(**problem.settings.as_stored()).today == "slurm_conf"


def test_saved_rules_meet_other_settings(monkeypatch):
    monkeypatch.setattr("allot.evaluation.fitting.GENERATIONS_A_PARAMETER", 1)
    monkeypatch.setattr("allot.workflows.evaluate.report_files", lambda *_: {})
    write_log(gap=170, partition=np.tile(["a", "b"], 300))
    allot(
        "evaluate env=cluster env.data=log.csv env.capacity.a=8 env.capacity.b=8 env.validation_instances=2 out=first"
    )
    allot("evaluate policy=first env.guards.longest_wait=1.1 out=stricter")
    assert (
        load_saved("stricter").rules["parameters"]["multifactor"]
        == results_in("stricter")["rule_parameters"]["multifactor"]
    )
    assert load_saved("stricter").env["guards"]["longest_wait"] == 1.1 and "Not used" not in str(
        results_in("first")["notes"]
    )

    write_log(seed=1, partition="a")  # the other was idle
    Path("slurm.conf").write_text("PriorityWeightAge=10\nPriorityWeightJobSize=5\n")
    allot("evaluate policy=first env.data=log.csv env.slurm_conf=slurm.conf out=later")
    assert results_in("later")["today"] == "slurm_conf" and "slurm_conf" in results_in("later")["scores"]


def test_stored_rules_still_plan_and_export():
    stored = ROOT / "tests/data/stored_rules/format1_cluster"
    allot(f"solve policy={stored} input={stored / 'log.csv'} out=plan.csv")
    assert Path("plan.csv").read_text() == (stored / "plan.csv").read_text()
    allot(f"export policy={stored} format=slurm rule=fitted_formula out=slurm")
    assert "site_factor" in Path("slurm/job_submit.lua").read_text()
