"""A user's own problem, loss and network: the examples that docs/extending.md walks through."""

import csv
import json
import sys
from dataclasses import replace
from fractions import Fraction
from importlib import import_module
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch

import allot
from allot import plugins
from allot.envs.interface import Spec
from allot.extend import Rule
from allot.problems.checker import Checker
from allot.problems.registry import make_problem
from allot.runs.journal import read_events
from tests import runs
from tests.runs import ROOT, TINY, same_weights

PACKING, LEARNING = ROOT / "examples/bin_packing", ROOT / "examples/my_learning"
SHORT = {"short": 5, "medium": 8, "long": 12}


@pytest.fixture(autouse=True)
def plugins_named(monkeypatch, in_tmp):
    """No other test may find them."""
    monkeypatch.setenv(plugins.VARIABLE, "")
    monkeypatch.setattr(sys, "path", list(sys.path))
    registered = set(gymnasium.registry)
    allot.add_plugins([PACKING, LEARNING])
    yield
    for name in gymnasium.registry.keys() - registered:
        del gymnasium.registry[name]


def test_the_examples_are_short_and_the_manual_quotes_them_as_they_are():
    manual = (ROOT / "docs/extending.md").read_text()
    files = [path for folder in (PACKING, LEARNING) for kind in ("*.py", "*/*.yaml") for path in folder.glob(kind)]
    quoted = [block.partition("\n")[2] for block in manual.split("```")[1::2] if block.startswith(("python", "yaml"))]
    assert quoted and all(any(block in file.read_text() for file in files) for block in quoted)
    assert len((PACKING / "bin_packing.py").read_text().splitlines()) <= 100
    assert len((LEARNING / "z_loss.py").read_text().splitlines()) <= 30


def test_a_users_problem_loss_and_network_train_resume_evaluate_and_solve(monkeypatch):
    line = f"train {TINY['ppo']} env=bin_packing env.level=short".replace("=ppo", "=z_loss") + " network=two_towers"
    runs.allot(f"{line} run_dir=whole")
    runs.allot(f"{line} run_dir=cut steps=1024 schedule_steps=2048")
    runs.allot("train resume=cut steps=2048")
    assert same_weights("whole/checkpoints/final.pt", "cut/checkpoints/final.pt")
    assert any("update/z_loss" in event.get("metrics", ()) for event in read_events(Path("whole"))[0])
    results = json.loads(Path("whole/results.json").read_text())
    assert (results["metric"], set(results["scores"])) == ("bins", {"policy", "first_fit", "best_fit", "careful_fit"})

    Path("items.csv").write_text("50,70,30,50\n60,60,60,60\n")
    scored = allot.evaluate("whole", {"env.data": "items.csv", "tracking.enabled": False})
    assert [scored.per_instance(rule).tolist() for rule in ("first_fit", "best_fit")] == [[3, 4], [2, 4]]
    runs.allot("solve policy=whole input=items.csv")
    plan = list(csv.DictReader(Path("plan.csv").read_text().splitlines()))
    assert [row["size"] for row in plan] == ["50", "70", "30", "50", "60", "60", "60", "60"]
    assert [row["bin"] for row in plan if row["instance"] == "2"] == ["1", "2", "3", "4"]

    with pytest.raises(allot.UserError, match="would see the future"):
        runs.allot("solve policy=whole input=items.csv search=16")
    monkeypatch.setattr("bin_packing.BinPacking.fully_known", True)
    searched = allot.evaluate("whole", {"tracking.enabled": False}, search=25)
    assert searched.scores["first_fit"] < results["scores"]["first_fit"]

    # With the plugins neither named nor imported, the saved file must not be able to import them.
    monkeypatch.setenv(plugins.VARIABLE, "")
    monkeypatch.delitem(sys.modules, "two_towers")
    with pytest.raises(allot.UserError, match="comes from a plugin"):
        allot.load("whole")
    assert "two_towers" not in sys.modules


def test_a_users_problem_is_a_gymnasium_environment():
    env, over, total = gymnasium.make("allot/BinPacking-v0", level="short"), False, 0
    observation, _ = env.reset(seed=0)
    while not over:  # the last slot is a new bin
        observation, reward, over, _, info = env.step(np.flatnonzero(observation["action_mask"])[-1])
        total += reward
    assert info["bins"] == 50 and -50 < total < 0


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "items.csv cannot be read"),
        ("\n", "is empty"),
        ("5,6\n\n5,1.5", "line 3: '1.5' is not a whole number"),
        ("5,6\n7", "line 2: 1 numbers, but the first has 2"),
        ("5,101\n", "from 1 to env.capacity"),
    ],
)
def test_the_example_refuses_a_wrong_file(content, message):
    if content:
        Path("items.csv").write_text(content)
    with pytest.raises(allot.UserError, match=message):
        make_problem("bin_packing", data="items.csv")


def test_the_checker_passes_the_example(capsys):
    allot.check({"env.levels": SHORT}, env="bin_packing")
    assert "no mistake in 512 episodes" in capsys.readouterr().out


def spoilt(name, fault):
    """The example's kernel `name`, followed by a fault, which may also change the result."""
    original = getattr(import_module("bin_packing"), name)

    def kernel(*arguments):
        result = original(*arguments)
        return fault(*arguments) or result

    return kernel


def starting_over(state, *_):
    state.run.placed = state.run.bins = 0
    state.room.fill(100)
    return 0.0, False


def showing_leftovers(state, world, context, candidates, moves):
    context[0] = state.bin_of[state.run.placed]  # which `reset` does not clear


@pytest.mark.parametrize(
    ("name", "fault", "message"),
    [
        ("observe", lambda state, world, context, rows, moves: moves.fill(-1), "step 0 .* offers no legal action"),
        ("observe", lambda state, world, context, rows, moves: context[1:].fill(np.inf), "context feature 1 is not"),
        ("observe", lambda state, world, context, rows, moves: rows[:, 3].fill(np.nan), "candidate feature 3 is not"),
        ("observe", lambda state, world, context, rows, moves: context.fill(np.random.rand()), "not deterministic"),
        ("observe", showing_leftovers, "leaks state across a reset"),
        ("step", lambda state, *_: state.sizes[999], r"(?s)index is out of range.*sizes\[999\]"),
        ("step", lambda *_: (np.nan, False), "the reward is not finite"),
        ("step", starting_over, "never ends"),
        ("report", lambda *_: 7.0, "score 7, outside 0 to 1"),
        ("rule", lambda *_: 4, "the rule first_fit.* illegal move, 4"),
    ],
)
def test_the_checker_names_each_usual_mistake(name, fault, message):
    problem = make_problem("bin_packing", levels=SHORT)
    simulator = problem.simulator._replace(**{name: spoilt(name, fault)})
    problem.simulation = replace(problem.simulation, simulator=simulator, compiled=False)
    checker = Checker(problem, most_steps=13)
    with pytest.raises(allot.UserError, match=message):
        checker.check_uncompiled(seconds=60)
        checker.check_compiled(instances=2)


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        (Rule("take", 0), "needs a comma"),
        ((Rule("policy", 0),), "none may be called policy"),
        ((Rule("take", 0, [(0.3,), (0.6,)]),), "a name for each parameter"),
    ],
)
def test_a_mistake_in_the_list_of_rules_gets_a_message(rules, message, monkeypatch):
    monkeypatch.setattr(type(make_problem("bin_packing", levels=SHORT)), "rules", rules)
    with pytest.raises(allot.UserError, match=message):
        make_problem("bin_packing", levels=SHORT)


@pytest.mark.parametrize(
    ("name", "mistake", "message"),
    [
        ("typo", "state.run.bin", "the field 'bin'"),
        ("unknown", "state.rum.bins", r"Unknown attribute 'rum'(?s:.*)unknown.py, line \d+:\n.*state.rum.bins = "),
    ],
)
def test_a_kernel_that_cannot_be_compiled_gets_a_message_before_any_run(name, mistake, message):
    source, settings = ((PACKING / file).read_text() for file in ("bin_packing.py", "env/bin_packing.yaml"))
    Path("mine/env").mkdir(parents=True)
    Path(f"mine/{name}.py").write_text(source.replace("state.run.bins", mistake, 1))
    Path(f"mine/env/{name}.yaml").write_text(settings.replace("bin_packing", name))
    with pytest.raises(allot.UserError, match=f"cannot compile env={name}.*{message}"):
        allot.train(plugins="mine", env=name)
    assert not Path("runs").exists()


def test_numpy_numbers_in_a_spec_or_a_rule_give_a_policy_that_loads(monkeypatch, quick_runs):
    kind = import_module("bin_packing").BinPacking
    monkeypatch.setattr("allot.extend.Spec", lambda **sizes: Spec(**{key: np.int64(n) for key, n in sizes.items()}))
    monkeypatch.setattr(kind, "rules", (replace(kind.careful_fit, grid=np.array([[1], [2]])),))
    runs.allot(f"train {TINY['ppo']} env=bin_packing env.level=short steps=64 run_dir=run")
    assert torch.load("run/policy.pt")["spec"]["slots"] == allot.load("run").network.spec.slots == 101


def test_what_could_not_be_loaded_again_is_refused_before_training_and_by_the_checker(monkeypatch):
    monkeypatch.setattr("bin_packing.BinPacking.feature_version", Fraction(1))
    with pytest.raises(allot.UserError, match="could not be loaded again.*Fraction"):
        allot.train(env="bin_packing")
    with pytest.raises(allot.UserError, match="could not be loaded again.*Fraction"):
        allot.check({"env.levels": SHORT}, env="bin_packing", instances=1, python_seconds=0.01)
    assert not list(Path().iterdir())


def test_a_users_problem_is_not_scored_on_rows_that_it_has_seen(quick_runs):
    rows = [",".join(map(str, row)) for row in np.random.default_rng(0).integers(10, 60, (30, 6))]
    Path("items.csv").write_text("\n".join(rows[:20]))
    runs.allot(f"train {TINY['ppo']} env=bin_packing env.data=items.csv steps=64 run_dir=run")
    Path("shuffled.csv").write_text("\r\n".join(rows[::-1]))
    assert allot.evaluate("run", {"env.data": "shuffled.csv", "tracking.enabled": False}).instances == 4 + 10
