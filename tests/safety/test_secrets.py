"""Secrets are neither stored nor shown, and a file's text is never obeyed."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import allot as api
from allot.cli.command_line import CommandLine
from allot.cli.main import main
from allot.errors import Interrupted, UserError
from allot.runs.journal import Journal
from allot.secrets import secrets_masked
from tests.runs import ROOT, TINY, allot, files_in, signal_once

pytestmark = pytest.mark.usefixtures("in_tmp", "quick_runs")
SECRET = "s3cr3t-value"
KEY = "env.kwargs.api_key=${oc.env:MY_KEY}"
KEYED = "env=gym env.id=Keyed-v0 agent=ppo agent.envs=2 agent.rollout=8 steps=64 env.test_instances=2"
STORED = ROOT / "tests/data/stored"
SCENARIO = ROOT / "examples/scenarios/vram_squeeze.yaml"


@pytest.fixture
def stays_secret(monkeypatch, capfd):
    monkeypatch.setenv("MY_KEY", SECRET)
    monkeypatch.setattr("allot.reports.comparison_report.draw_figures", lambda _: {})
    yield
    assert SECRET not in "".join(capfd.readouterr())
    assert [path for path, content in files_in(".").items() if SECRET.encode() in content] == []


def test_a_value_from_the_environment_is_used_but_asked_for_again(stays_secret):
    allot(f"train {KEYED} {KEY} run_dir=run tracking.enabled=true")
    assert Path("mlflow.db").exists()
    for line in ("evaluate policy=run", "train resume=run steps=128"):
        with pytest.raises(UserError, match=r"env.kwargs.api_key came from the environment.*\$\{oc.env:MY_KEY\}"):
            allot(line)
        allot(f"{line} {KEY}")
        allot(f"{line} env.kwargs.api_key={SECRET}")
    assert api.evaluate("run", {"env.kwargs.api_key": "${oc.env:MY_KEY}", "tracking.enabled": False}).instances == 2


def test_a_secret_stays_out_of_a_sweep_its_failures_and_its_comparison(stays_secret):
    with pytest.raises(UserError, match=r"1 of 2 jobs failed.\n.*ConnectionError: no answer.*\*\*\*") as failure:
        allot(f"train -m {KEYED} {KEY} env.kwargs.fails=false,true run_dir=sweep")
    assert SECRET not in str(failure.value) and Path("sweep/comparison.html").exists()


def test_a_secret_that_comes_through_python_or_another_setting_is_not_stored(stays_secret):
    keys = {"env.id": "Keyed-v0", "env.kwargs": {"api_key": "${oc.env:MY_KEY}"}, "tracking.enabled": False}
    api.train(keys, env="gym", agent="ppo", steps=64, run_dir="run")
    line = CommandLine.parse("train", ["env=gym", "env.kwargs.a=${oc.env:MY_KEY}", "env.kwargs.b=key-${.a}"])
    kwargs = line.compose().values["env"]["kwargs"]
    assert SECRET not in str(kwargs) and kwargs["b"].value == f"key-{SECRET}"


def test_an_environments_own_error_shows_no_secret_in_python(stays_secret):
    keys = {"env.id": "Keyed-v0", "env.kwargs": {"api_key": "${oc.env:MY_KEY}", "fails": True}}
    with pytest.raises(ConnectionError, match=r"k=\*\*\*$"):
        api.train(keys | {"tracking.enabled": False}, env="gym", agent="ppo", steps=64, run_dir="run")


def test_an_error_that_is_its_own_cause_is_masked_too():
    error = ConnectionError(f"http://ada:{SECRET}@127.0.0.1")
    with pytest.raises(ConnectionError, match=r"ada:\*\*\*@"), secrets_masked():
        raise error from error


def test_a_traceback_in_colour_is_masked_and_its_colour_ends():
    program = "from allot.cli.main import main; import os; main(['--help']); raise OSError(os.environ['ADDRESS'])"
    environment = os.environ | {"ADDRESS": f"http://ada:{SECRET}@127.0.0.1/?token={SECRET}", "PYTHON_COLORS": "1"}
    shown = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, env=environment).stderr
    assert SECRET not in shown and "ada:***@127.0.0.1/?token=***\x1b[0m" in shown


def test_errors_and_hints_do_not_show_a_secret(stays_secret, monkeypatch, capfd):
    signal_once(monkeypatch, signal.SIGTERM, seed=0, step=0)
    with pytest.raises(Interrupted):
        allot(f"train {KEYED} {KEY} run_dir=run")
    assert "resume=run env.kwargs.api_key='${oc.env:MY_KEY}'" in capfd.readouterr().out
    with pytest.raises(UserError, match="--resolve would print"):
        allot(f"train {KEYED} {KEY} --cfg job --resolve")

    monkeypatch.setenv("MY_KEY", f"not-{SECRET}")
    with pytest.raises(SystemExit, match=r"the key \*\*\* is wrong") as refusal:
        main(f"train {KEYED} {KEY}".split())
    assert SECRET not in str(refusal.value)
    print(f"a traceback with not-{SECRET}", file=sys.stderr)

    monkeypatch.delenv("MY_KEY")
    with pytest.raises(UserError, match="env.kwargs.api_key needs the environment variable MY_KEY"):
        allot(f"train {KEYED} {KEY}")


@pytest.mark.parametrize(
    "uri",
    [
        "http://ada:{}@127.0.0.1:{}",
        "ada:{}@127.0.0.1:{}",
        "htp://ada:{}@127.0.0.1:{}",
        "mysql://ada:{}@127.0.0.1:{}/db",
    ],
)
def test_a_password_in_the_tracking_address_is_not_shown(uri, stays_secret, monkeypatch, closed_port):
    allot(f"train {TINY['ppo']} steps=64 run_dir=run")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri.format(SECRET, closed_port))
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    for line in ("sync run=run", "evaluate policy=runs:/abc"):
        with pytest.raises(UserError) as failure:
            allot(line)
        assert SECRET not in str(failure.value)


def test_the_upload_log_does_not_show_a_password(stays_secret, monkeypatch, closed_port):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://ada:{SECRET}@127.0.0.1:{closed_port}")
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    Path("run").mkdir()
    journal = Journal(Path("run"))
    journal.start("experiment", "run", Path.cwd(), {}, {})
    command = [sys.executable, "-m", "allot.runs.uploader", "run", "0"]
    assert "ada:***@" in subprocess.run(command, input="", capture_output=True, text=True).stderr


def test_a_saved_policy_imports_no_module_until_the_user_names_it(monkeypatch):
    Path("lakes.py").write_text("import gymnasium, pathlib\npathlib.Path('imported').touch()\n")
    monkeypatch.syspath_prepend(Path.cwd())
    content = torch.load(STORED / "format1_lake_tabular/policy.pt")
    torch.save(content | {"env": content["env"] | {"id": "lakes:FrozenLake-v1"}}, "policy.pt")
    with pytest.raises(UserError, match="add env.id=lakes:FrozenLake-v1"):
        allot("evaluate policy=policy.pt")
    assert not Path("imported").exists()
    allot("evaluate policy=policy.pt env.id=lakes:FrozenLake-v1")
    assert Path("imported").exists() and sys.modules.pop("lakes")


def test_escape_sequences_in_a_file_are_shown_and_not_obeyed(capsys):
    solve = f"solve policy={STORED}/format1_scheduling_dqn input=odd.yaml out=null"
    Path("odd.yaml").write_text(SCENARIO.read_text() + '"\\e]0;title\\a\\e[2J\\x9b": 1\n')
    allot(solve)
    shown = capsys.readouterr().out
    Path("odd.yaml").write_text(SCENARIO.read_text().replace("vram_squeeze", '"\\e[2J"').replace("high", "highest"))
    with pytest.raises(UserError) as refusal:
        allot(solve)
    for text in (shown, str(refusal.value)):
        assert "\\x1b[2J" in text and not set(text) & set("\x1b\x07\x9b")


@pytest.mark.parametrize("name", ["${oc.env:HOME}.yaml", r"a\${seed} [1],'b'.yaml"])
def test_a_files_name_is_not_expanded(name):
    Path(name).write_text(SCENARIO.read_text())
    allot(f"solve policy={STORED}/format1_scheduling_dqn", f"input={name}", f"out={name}.csv")
    assert Path(f"{name}.csv").exists()
    for train in (lambda: allot("train", f"env.data={name}"), lambda: api.train({"env.data": name})):
        with pytest.raises(UserError, match="too small to train on") as refusal:
            train()
        assert str(refusal.value).startswith(name)


@pytest.mark.parametrize(
    ("typed", "value"),
    [
        ("env.where.account=2024_1", {"account": "2024_1"}),
        ("env.where.account=[7.10, true,'a,b']", {"account": ["7.10", "true", "a,b"]}),
        ("env.where={account:2024_1,partition:[1e5,gpu a]}", {"account": "2024_1", "partition": ["1e5", "gpu a"]}),
        ("env.where=account:007", "account:007"),
        ("env.where=null", None),
        ("env.columns.size=Custom field (Story points) [1]", "Custom field (Story points) [1]"),
        ("env.columns.size=false", False),
        ("env.grid.failed=#", {"failed": "#"}),
        ("env.time_format=%y/%m/%d %H:%M", "%y/%m/%d %H:%M"),
    ],
)
def test_what_is_matched_against_a_file_stays_text(typed, value):
    env = CommandLine.parse("train", ["env=cluster", typed]).compose().values["env"]
    key = typed.partition("=")[0].split(".")[1]
    assert (env[key]["size"] if key == "columns" else env[key]) == value
