import csv
import json
from pathlib import Path

import numpy as np
import pytest
import yaml

import allot as api
from allot.errors import UserError
from allot.evaluation.seeds import interquartile_mean, probability_of_improvement, typical_score
from allot.reports.comparison import compare_runs
from allot.runs.history import History
from allot.runs.record import RunRecord
from tests.runs import allot, files_in

pytestmark = pytest.mark.usefixtures("in_tmp", "quick_runs")


def written_run(name, test, validation=0.0, *, rule=(1, 2), higher=True, status="FINISHED", **settings):
    """A run folder with only what a comparison reads."""
    folder, agent = Path("runs", name), settings.pop("chosen", "ppo")
    folder.mkdir(parents=True)
    config = {
        "format_version": 2,
        "seed": 0,
        "steps": 100,
        "env": {"name": "toy"},
        "data_hash": None,
        "overrides": [],
    } | settings
    (folder / "config.yaml").write_text(yaml.safe_dump(config | {"choices": {"agent": agent}}))
    results = {"metric": "return", "higher_is_better": higher, "is_share": False, "best_rule": "edf"}
    results |= {"scores": {"policy": test, "edf": sum(rule) / 2}, "per_instance": {"policy": [test] * 2, "edf": rule}}
    (folder / "results.json").write_text(json.dumps(results))
    steps = config["steps"]
    history = History(status=status, metric="return", policy_step=steps // 2)
    for step, score in ((steps // 2, validation), (steps, -99)):
        history.add({"validation/return": score, "validation/best_rule": 1, "speed/steps_per_second": 10}, step)
    (folder / "history.json").write_bytes(history.as_json())
    return folder


def compared(*folders):
    return compare_runs([RunRecord.read(folder) for folder in folders])


def test_statistics_on_paper():
    assert interquartile_mean(np.array([1000.0, 4, -1000, 1, 2, 3, 0, 9])) == 2.5
    assert typical_score(np.array([0.0, 6])) == (3, (0, 6)) and typical_score(np.array([5.0])) == (5, None)
    # Of the six pairs, three are won and one is tied.
    assert probability_of_improvement(np.array([1.0, 3, 9]), np.array([2.0, 3])).value == pytest.approx(3.5 / 6)


def test_the_interval_covers_the_truth_about_as_often_as_it_says():
    intervals = [typical_score(scores).interval for scores in np.random.default_rng(1).normal(size=(200, 10))]
    assert 0.87 < np.mean([low < 0 < high for low, high in intervals]) < 0.99


@pytest.mark.parametrize(("higher", "first", "chance"), [(True, "agent=dqn", 0.25), (False, "agent=ppo", 0.25)])
def test_groups_are_ranked_on_validation_and_judged_on_test(higher, first, chance):
    dqn = [written_run(f"d{at}", at, 5, higher=higher, seed=at, chosen="dqn", agent={"replay": 9}) for at in (1, 3)]
    ppo = [written_run(f"p{at}", at, 4, higher=higher, seed=at, agent={"clip": 1}) for at in (2, 4)]
    (comparison,) = compared(*ppo, *dqn)
    assert comparison.groups[0].label == first and [len(group.runs) for group in comparison.groups] == [2, 2]
    assert [estimate.value for estimate in comparison.improvements.values()] == [chance]
    assert comparison.groups[0].runs[0].seconds == 10 and len(comparison.notes) == 1


def test_what_makes_a_comparison_unfair_is_said():
    longer = written_run("longer", 1, steps=200, schedule_steps=200, overrides=["steps=200"])
    harder = written_run("harder", 1, rule=(2, 1), env={"name": "toy", "level": "hard"}, schedule_steps=100)
    base, copy = (written_run(name, 1, schedule_steps=100) for name in ("base", "copy"))
    (budgets,) = compared(base, longer)
    assert {group.label for group in budgets.groups} == {"steps=100", "steps=200"}
    assert "differ in budget: they took 100 to 200 steps" in budgets.notes[0]
    assert "differ in test instances" in compared(base, harder)[0].notes[0]
    assert compared(base, copy)[0].notes[-1] == "base is left out: copy has the same settings and seed."
    assert len(compared(base, written_run("other", 1, env={"name": "other"}))) == 2


def test_the_files_keep_users_text_as_text(capsys):
    odd = r"=1+<script>$\input{x}_50%&"
    for seed in range(2):
        written_run(f"odd{seed}", seed, 1, seed=seed, agent={"name": odd})
        written_run(f"plain{seed}", seed + 5, seed=seed, agent={"name": "plain"})
    written_run("killed", 9, status="KILLED")
    allot("compare runs=runs/odd*,runs out=out")
    assert "have not finished: killed" in capsys.readouterr().out
    page, latex = Path("out/comparison.html").read_text(), Path("out/comparison.tex").read_text()
    assert "<script" not in page and "&lt;script&gt;" in page and page.count('src="data:image/svg') == 3
    assert r"\$\textbackslash input\{x\}\_50\%\& & 2 & 1.00 & 0.50 & 0.00 to 1.00" in latex
    rows = list(csv.DictReader(Path("out/per_seed.csv").read_text().splitlines()))
    assert [(row["setting.agent.name"], row["test"]) for row in rows[1:3]] == [(f"'{odd}", "1.0"), ("plain", "5.0")]
    figures = sorted(Path("out/figures").iterdir())
    assert [figure.suffix for figure in figures] == [".pdf", ".svg"] * 3
    assert not any(b"/Image" in figure.read_bytes().replace(b"/ImageB /ImageC /ImageI", b"") for figure in figures)


def test_what_cannot_be_compared_is_named():
    killed, damaged = written_run("killed", 1, status="KILLED"), written_run("damaged", 1)
    (damaged / "results.json").write_text("{")
    for runs, message in (
        ("nowhere", "names no training run"),
        ([killed], "No run has finished"),
        (damaged, "damaged"),
    ):
        with pytest.raises(UserError, match=message):
            api.compare(runs, out="out")
    assert not Path("out").exists()


@pytest.mark.parametrize("name", ["results.json", "config.yaml", "history.json"])
def test_one_damaged_run_is_named_and_the_others_are_compared(name, capsys):
    written_run("whole", 1)
    (written_run("broken", 2, seed=1) / name).write_text("{")
    (comparison,) = api.compare("runs", out="out")
    assert [run.name for run in comparison.groups[0].runs] == ["whole"] and "broken" in capsys.readouterr().out


def test_a_comparison_replaces_only_its_own_files():
    written_run("run", 1)
    for _ in range(2):
        api.compare("runs", out="out")
    for name in ("per_seed.csv", "figures/toy_return_test_scores.pdf"):
        (mine := Path("mine", name)).parent.mkdir(exist_ok=True)
        mine.write_text("mine")
        with pytest.raises(UserError, match=f"{name} exists"):
            api.compare("runs", out="mine")
        assert files_in("mine") == {mine: b"mine"}
        mine.unlink()
