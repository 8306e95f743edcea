import json
import subprocess
import sys
from pathlib import Path

import gymnasium
import hydra
import numpy as np
import pytest
import yaml

import allot
from allot.cli.help import COMMANDS
from allot.cli.main import main
from allot.runs.journal import read_events
from tests import runs
from tests.runs import ROOT, TINY, same_weights

pytestmark = pytest.mark.usefixtures("in_tmp")
EXAMPLE = ROOT / "examples/scenarios/vram_squeeze.yaml"
UNTRACKED = {"tracking.enabled": False}
KEYS = {key: yaml.safe_load(value) for key, value in (word.split("=") for word in TINY["ppo"].split())} | UNTRACKED


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return allot.train(KEYS, run_dir=tmp_path_factory.mktemp("it's (a), run"), network={"hidden": (8, 4)})


def test_training_from_python_equals_the_command_and_resumes_inside_a_hydra_program(run):
    runs.allot(f"train {TINY['ppo']} network.hidden=[8,4] run_dir=typed steps=1024 schedule_steps=2048")
    with hydra.initialize_config_dir(str(Path.cwd())):
        resumed = allot.train(resume="typed", steps=2048)
        assert hydra.compose(overrides=["+a=1"]) == {"a": 1}
    assert same_weights(run.folder / "checkpoints/final.pt", resumed.folder / "checkpoints/final.pt")
    assert json.loads((run.folder / "results.json").read_text())["scores"] == run.results.scores


def test_a_policy_acts_alike_on_one_observation_and_on_a_batch(run):
    policy = allot.load(run.folder)
    batch, _ = gymnasium.make_vec("allot/Scheduling-v0", 5).reset(seed=0)
    singles = [policy.act({key: rows[lane] for key, rows in batch.items()}) for lane in range(5)]
    assert singles == policy.act(batch).tolist() and all(type(slot) is int for slot in singles)
    assert batch["action_mask"][range(5), singles].all()
    for wrong, message in (
        (batch["context"], "dict of context, candidates and action_mask"),
        (batch | {"context": batch["context"][:, 1:]}, "context has shape"),
        (batch | {"candidates": batch["candidates"][:, 1:]}, "candidates has shape"),
        (batch | {"context": batch["context"] * np.nan}, "NaN"),
    ):
        with pytest.raises(allot.UserError, match=message):
            policy.act(wrong)


def test_evaluate_keeps_its_results_in_a_new_folder_and_solve_may_keep_nothing(run):
    assert allot.evaluate(run.policy, UNTRACKED).scores == run.results.scores
    (folder,) = Path("runs").iterdir()
    events = read_events(folder)[0]
    assert events[1]["metrics"]["test/policy"] == run.results.scores["policy"] and events[-1]["status"] == "FINISHED"
    assert {"results.json", "report.html"} <= {path.name for path in folder.iterdir()}
    plan = allot.solve(run.folder, input=EXAMPLE, out=None)
    assert plan.rows and "job_id" in plan.columns and list(Path().iterdir()) == [Path("runs")]


def test_mistakes_from_python_are_named(run):
    for call, message in (
        (lambda: allot.train(stpes=5), "Did you mean steps"),
        (lambda: allot.train("steps=5"), "as keywords or in a dict"),
        (lambda: allot.evaluate(run.policy, {"tracking.enabld": False}), "Did you mean enabled"),
        (lambda: allot.solve(run.policy), "input is needed"),
    ):
        with pytest.raises(allot.UserError, match=message):
            call()


def test_help_and_a_saved_policy_import_only_what_they_need(run):
    code = f"""
import sys, allot
from allot.cli.main import main
main(["train", "--help"])
assert not {{"torch", "numba", "hydra"}} & set(sys.modules)
allot.solve(allot.load({str(run.folder)!r}), input="{EXAMPLE}", out=None)
assert not {{"lightning", "mlflow", "hydra"}} & set(sys.modules)"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize("command", COMMANDS)
def test_help_lists_every_key_and_the_options_of_each_group(command, capsys):
    main([command, "--help"])
    shown = capsys.readouterr().out
    keys = yaml.safe_load((ROOT / f"conf/{command}.yaml").read_text()).keys() - {"defaults"}
    options = [path.stem for group in COMMANDS[command].groups for path in (ROOT / "conf" / group).glob("*.yaml")]
    assert all(f"  {key}" in shown for key in keys) and all(option in shown for option in options)
