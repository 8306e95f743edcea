import csv
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from allot.cli.main import main
from allot.errors import UserError
from allot.evaluation.results import Results
from allot.evaluation.statistics import paired_difference
from allot.metric import Metric
from allot.problems.source import Sample
from tests.runs import ROOT, TINY, allot

pytestmark = pytest.mark.usefixtures("in_tmp")
EXAMPLE = ROOT / "examples/scenarios/vram_squeeze.yaml"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained") / "run"
    allot(f"train {TINY['ppo']} run_dir={folder}")
    return folder


def read_json(path):
    return json.loads(Path(path).read_text())


def read_csv(path):
    with Path(path).open(newline="") as file:
        return list(csv.DictReader(file))


def test_the_main_job_runs_from_a_checkout_with_plain_output(tmp_path):
    line = f"{TINY['dqn']} run_dir={tmp_path / 'run'} tracking.enabled=false"
    done = subprocess.run([sys.executable, "-m", "src.train", *line.split()], cwd=ROOT, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert "\x1b" not in done.stdout and "\r" not in done.stdout
    assert all(part in done.stdout for part in ("steps/s", "95% interval", "The policy", str(tmp_path / "run")))
    results = read_json("run/results.json")
    assert (results["metric"], results["higher_is_better"], results["instances"]) == ("return", True, 8)
    assert set(results["scores"]) == {"policy", "random", "fifo", "edf", "sjf", "priority", "composite"}
    assert torch.load("run/policy.pt", weights_only=True)["format_version"] == 2


def test_evaluate_repeats_the_runs_table_and_takes_changes(run):
    allot(f"evaluate policy={run} out=same")
    assert read_json("same/results.json") == read_json(run / "results.json")
    allot(f"evaluate policy={run / 'policy.pt'} out=hard env.level=hard env.test_instances=5 env.slots=200")
    hard = read_json("hard/results.json")
    assert hard["instances"] == 5 and hard["metrics"]["edf"]["completed"] > 20


def test_evaluate_scores_all_of_a_file(run, capsys):
    Path("my (best) set, é.yaml").write_text(EXAMPLE.read_text())
    allot(f"evaluate policy={run} out=out", "env.data=my (best) set, é.yaml")
    assert read_json("out/results.json")["instances"] == 1
    assert "too few for a verdict" in capsys.readouterr().out


def test_solve_writes_a_plan_whose_log_adds_up_to_its_score(run):
    scenarios = [json.loads(line)["scenario"] for line in (ROOT / "tests/data/scheduling_episodes.jsonl").open()]
    Path("set.json").write_text(json.dumps(scenarios))
    allot(f"solve policy={run} input=set.json out=plans/plan.csv log=ticks.csv rule=policy")
    allot(f"evaluate policy={run} env.data=set.json out=out")
    plan, ticks = read_csv("plans/plan.csv"), read_csv("ticks.csv")
    keys = ("scenario_id", "tick", "job_id", "gpu_id")
    assert [[row[key] for key in keys] for row in plan if row["gpu_id"]] == [
        [row[key] for key in keys] for row in ticks if row["job_id"]
    ]
    totals = [
        sum(float(row["reward"]) for row in ticks if row["scenario_id"] == each["scenario_id"]) for each in scenarios
    ]
    assert totals == read_json("out/results.json")["per_instance"]["policy"]
    assert sum(row["events"].count("completed") for row in ticks) == sum(row["outcome"] == "completed" for row in plan)


def test_ids_stay_text_in_a_spreadsheet(run):
    Path("odd.yaml").write_text(EXAMPLE.read_text().replace("scenario_id: vram_squeeze", "scenario_id: '=1+1'"))
    allot(f"solve policy={run} input=odd.yaml")
    assert {row["scenario_id"] for row in read_csv("plan.csv")} == {"'=1+1"}


def test_using_a_policy_imports_neither_lightning_nor_mlflow(run):
    code = f"""
import sys
from allot.cli.main import main
main(["solve", "policy={run}", "input={EXAMPLE}"])
assert not {{"lightning", "mlflow", "pandas"}} & set(sys.modules)"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("trian", "Did you mean train"),
        ("train agent=dqm", "agent=dqm is not one of dqn, ppo.*Did you mean dqn"),
        ("train agnet=ppo", "Did you mean agent"),
        ("train learning_rate=1", "Did you mean agent.learning_rate"),
        ("train tracking.enabld=false", "Did you mean tracking.enabled"),
        ("train agent.epsilon.strat=1", "agent.epsilon.strat is not a setting. Did you mean start"),
        ("train env.levels.easy.job=1", "Did you mean jobs"),
        ("train network.activation=tan", "Did you mean tanh"),
        ("train --multrun", "Did you mean --multirun"),
        ("train --steps 5", "Write steps=VALUE"),
        ("train plugin=mine", "Did you mean plugins"),
        ("train plugins=nowhere", "nowhere is not a folder"),
        ("train env=mine", "add plugins=FOLDER"),
        ("evaluate policy=p data=a.csv", "Did you mean env.data"),
        ("train stpes=5", "Did you mean steps"),
        ("train steps=0", "steps=0: .*greater than 0"),
        ("train agent.lerning_rate=1", "agent.lerning_rate is not a setting. Did you mean learning_rate"),
        ("train agent.epsilon.start=2", "agent.epsilon.start=2: .*less than or equal to 1"),
        ("train agent.replay=10", "agent.replay must be at least"),
        ("train agent.burn_in=2", "only with a GRU"),
        ("train agent._target_=pathlib.Path", "does not name a subclass"),
        ("train agent._target_=no.such.Class", "does not name a subclass"),
        ("train network.gru=true", "network.gru=True"),
        ("train network=conv", "grid or an image"),
        ("train env.level=huge", "not one of easy, medium, hard"),
        ("train env.tick_seconds=5", "applies only to a job log"),
        ("train env.data=nowhere.csv", "nowhere.csv"),
        (f"train env.data={EXAMPLE}", "too small to train on"),
        ("train experiment=chronus", "given as env.data=FILE.csv"),
        ("train env=gym env.id=Pendulum-v1", r"action space Box\(-2.0"),
        ("train env=gym env.id=CartPol-v1", "CartPole"),
        ("train env=gym env.id=nomodule:X-v0", "nomodule"),
        ("train env=gym env.kwargs.colour=red", "colour"),
        ("train env=gym curriculum.randomised=0.5", "nothing to randomise"),
        ("train resume=nowhere", "not a run folder"),
        ("train start_from=nowhere", "no policy at nowhere"),
        ("train steps=[", "Could not read"),
        ("train agent=null", "Leave it out"),
        ("train seed=1,2", "Add -m"),
        ("train env=gym network.candidate_width=7", "does nothing here"),
        ("evaluate policy=null", "needs policy=RUN"),
        ("solve policy=p.pt input=a.csv out=p.pt", "would hold CSV"),
        ("export", "policy= is needed"),
        ("evaluate policy=nowhere", "no policy at nowhere"),
        (f"evaluate policy={EXAMPLE}", "not an Allot policy"),
        ("evaluate policy=runs:/abc", "no mlflow.db"),
        ("solve policy=p input=a.csv out=a.csv", "must be different files"),
        ("sync run=.", "not a run folder"),
        pytest.param(
            "train hardware=gpu", "finds none", marks=pytest.mark.skipif(torch.cuda.is_available(), reason="has one")
        ),
    ],
)
def test_a_mistake_gets_one_message_and_leaves_nothing_behind(line, message, capsys):
    with pytest.raises(SystemExit, match=message):
        main(line.split())
    assert capsys.readouterr().err == "" and not list(Path().iterdir())


def test_solve_and_evaluate_refuse_what_cannot_work(run):
    for line, message in (
        (f"solve policy={run} input={EXAMPLE} out=.", "is a folder"),
        (f"solve policy={run} input={EXAMPLE} env.gpus.count=1", "only to a job log"),
        (f"evaluate policy={run} env.tick_seconds=9", "only to a job log"),
    ):
        with pytest.raises(UserError, match=message):
            allot(line)


def test_a_nan_in_the_test_episodes_is_no_result():
    allot("train env=gym env.id=Poisoned-v0 agent=ppo agent.envs=2 steps=100 env.test_instances=2 run_dir=run")
    with pytest.raises(UserError, match="not finite on instance 0"):
        allot("evaluate policy=run env.kwargs.after=2")


def test_evaluate_keeps_off_a_runs_own_results(run):
    with pytest.raises(UserError, match="is a run folder"):
        allot(f"evaluate policy={run} out={run}")


class Trap:
    def __reduce__(self):
        return Path.touch, (Path("sprung"),)


def test_a_policy_file_runs_no_code_and_a_newer_format_is_named(run):
    content = torch.load(run / "policy.pt")
    for change, message in (({"rules": Trap()}, "not an Allot policy"), ({"format_version": 99}, "newer Allot")):
        torch.save(content | change, "odd.pt")
        with pytest.raises(UserError, match=message):
            allot("evaluate policy=odd.pt")
    assert not Path("sprung").exists()


def test_a_paired_interval_on_paper():
    difference = paired_difference(np.array([101.0, 202, 303]), np.array([100.0, 200, 300]))
    assert (difference.mean, *difference.interval) == pytest.approx(
        (2, 2 - 4.3027 / 3**0.5, 2 + 4.3027 / 3**0.5), abs=1e-3
    )


@pytest.mark.parametrize(
    ("policy", "higher_is_better", "verdict"),
    [
        ([11, 21, 31], True, "beats the best rule, a: +6.00"),
        ([11, 21, 31], False, "loses to the best rule, a"),
        ([0, 30, 20], True, "is not clearly different from the best rule"),
        ([6, 16, 26], True, "loses to b, the top rule on these instances"),
    ],
)
def test_the_verdict_says_when_a_rule_wins(policy, higher_is_better, verdict):
    scores = {"policy": policy, "a": [5, 15, 25], "b": [10, 20, 30]}
    episodes = {name: np.array(values, [("return", float)]) for name, values in scores.items()}
    assert verdict in Results(Metric("return", higher_is_better), episodes, {"best": "a"}, (), Sample(None)).verdict
