"""Allot replaces only what it wrote, and never takes a damaged file for a whole one."""

import errno
import json
import os
import shutil
import signal
import stat
from pathlib import Path

import numpy as np
import pytest
import torch

import allot as api
from allot.errors import Interrupted, UserError
from allot.networks.policy import Policy
from allot.runs import tensor_files
from allot.runs.files import replacing
from allot.runs.history import History
from allot.runs.record import RunRecord
from tests.runs import ROOT, TINY, allot, files_in, signal_once

pytestmark = pytest.mark.usefixtures("in_tmp", "quick_runs")
SCENARIO = ROOT / "examples/scenarios/vram_squeeze.yaml"
STORED = ROOT / "tests/data/stored"
POLICY = STORED / "format1_scheduling_dqn"
SHORT = f"train {TINY['ppo']} steps=256"


@pytest.fixture(autouse=True)
def quick_reports(monkeypatch):
    monkeypatch.setattr("allot.workflows.evaluate.report_files", lambda *_: {"report.html": b"page"})
    monkeypatch.setattr("allot.workflows.solve.plan_picture", lambda _: b"picture")


def refused(line, message):
    """With the message, and with no file changed or added."""
    before = files_in(".")
    with pytest.raises(UserError, match=message):
        allot(line)
    assert files_in(".") == before


@pytest.mark.parametrize("name", ["report.html", "results.json", "picture.png", "tracking.jsonl", "mlflow.json"])
def test_evaluate_leaves_a_users_file_alone(name):
    Path("project").mkdir()
    Path("project", name).write_text("mine")
    refused(f"evaluate policy={POLICY} out=project", f"project/{name} exists")


def test_evaluate_does_not_overwrite_its_input():
    Path("data").mkdir()
    Path("data/results.json").write_text((ROOT / "tests/data/scheduling_episodes.jsonl").read_text())
    refused(f"evaluate policy={POLICY} env.data=data/results.json out=data", "data/results.json exists")


def test_evaluate_replaces_its_own_results_until_they_are_edited():
    for instances in (2, 3):
        allot(f"evaluate policy={POLICY} env.test_instances={instances} out=out")
    assert json.loads(Path("out/results.json").read_text())["instances"] == 3
    Path("out/report.html").write_text("with my remarks")
    refused(f"evaluate policy={POLICY} out=out", "report.html has been changed since Allot wrote it")


@pytest.mark.parametrize(
    ("keys", "name"),
    [
        ("out=training.csv", "training.csv"),
        ("out=book.xlsx", "book.xlsx"),
        ("out=plan.csv", "plan_picture.png"),
        ("log=notes.csv", "notes.csv"),
    ],
)
def test_solve_leaves_a_users_file_alone(keys, name):
    Path(name).write_text("mine")
    refused(f"solve policy={POLICY} input={SCENARIO} {keys}", f"{name} exists")


def test_export_leaves_a_users_model_alone():
    Path("policy.onnx").write_text("mine")
    refused(f"export policy={POLICY}", "policy.onnx exists")


def test_solve_replaces_its_own_plan_and_keeps_its_mode():
    line = f"solve policy={POLICY} input={SCENARIO}"
    allot(line)
    Path("plan.csv").chmod(0o600)
    allot(f"solve policy={POLICY} input={SCENARIO.with_name('let_one_go.yaml')}")
    assert stat.S_IMODE(Path("plan.csv").stat().st_mode) == 0o600 and "let_one_go" in Path("plan.csv").read_text()
    Path("plan.csv").chmod(0o400)
    refused(line, "plan.csv: it is read-only")


def test_one_command_does_not_replace_anothers_files():
    allot(f"{SHORT} run_dir=run")
    refused(f"solve policy=run input={SCENARIO} out=run/results.json", "belongs to `allot train`")


@pytest.mark.parametrize(
    "line",
    [
        f"{SHORT} run_dir=locked/run",
        f"train -m {TINY['ppo']} run_dir=locked/sweep",
        "train resume=locked",
        f"evaluate policy={POLICY} out=locked/out",
        f"solve policy={POLICY} input={SCENARIO} out=locked/plan.csv",
    ],
)
def test_a_read_only_folder_gets_a_message(line):
    shutil.copytree(POLICY, "locked")
    Path("locked").chmod(0o555)
    refused(line, "locked is read-only")


def test_two_writers_of_one_file_each_publish_all_of_theirs():
    with replacing(Path("plan.csv")) as first:
        first.write(b"first" * 9)
        with replacing(Path("plan.csv")) as second:
            second.write(b"second")
        assert files_in(".")[Path("plan.csv")] == b"second"
    assert files_in(".") == {Path("plan.csv"): b"first" * 9}


def test_a_run_without_its_checkpoints_keeps_its_policy_and_results():
    allot(f"{SHORT} run_dir=run")
    shutil.rmtree("run/checkpoints")
    refused("train resume=run", "resume.pt is missing.*start_from=run")
    refused("evaluate policy=run out=run", "is a run folder")


def test_a_users_files_in_a_run_folder_outlast_a_resume():
    allot(f"{SHORT} run_dir=run keep_checkpoints=1")
    mine = [Path("run/checkpoints", name) for name in ("step_best.pt", "step_1.pt")]
    for path in mine:
        path.write_text("mine")
    allot("train resume=run steps=512")
    assert [path.read_text() for path in mine] == ["mine"] * 2


def test_a_stopped_resume_leaves_the_policy_that_the_results_describe(monkeypatch):
    allot(f"{SHORT} run_dir=run steps=64 schedule_steps=2048 validate_every=64 agent.learning_rate=0.01")
    before = {name: Path("run", name).read_bytes() for name in ("policy.pt", "results.json")}
    signal_once(monkeypatch, signal.SIGTERM, seed=0, step=1536)
    with pytest.raises(Interrupted):
        allot("train resume=run steps=2048")
    assert Policy.load("run/checkpoints/best.pt").step > 64
    assert {name: Path("run", name).read_bytes() for name in before} == before
    allot("train resume=run")
    assert Policy.load("run").step > 64 and Path("run/results.json").read_bytes() != before["results.json"]


def test_a_replayed_step_has_its_new_score():
    """Gymnasium's episodes restart at a resume, so the steps after the checkpoint go differently."""
    settings = "env=gym agent=ppo agent.envs=4 env.validation_instances=4 env.test_instances=2 validate_every=512"
    allot(f"train {settings} steps=512 schedule_steps=2048 run_dir=run")
    checkpoint = Path("run/checkpoints/resume.pt").read_bytes()
    allot("train resume=run steps=2048")
    history = History.read(Path("run"))
    stale = dict.fromkeys(list(history.series["validation/return"])[1:], 1e6)
    history.series["validation/return"] |= stale | {9999: 1e6}
    Path("run/history.json").write_bytes(history.as_json())
    Path("run/checkpoints/resume.pt").write_bytes(checkpoint)
    allot("train resume=run")
    record = RunRecord.read(Path("run"))
    assert stale and record.validation == record.history.validation.values.max() < 1e6


def test_no_flipped_bit_gives_another_policy():
    source = STORED / "format1_lake_tabular/policy.pt"
    whole, expected = source.read_bytes(), Policy.load(source).encoded()
    rng, refusals = np.random.default_rng(0), 0
    folder_flags = [(at + 38, 4) for at in range(len(whole)) if whole[at : at + 4] == b"PK\x01\x02"]
    for place, bit in [*folder_flags, *zip(rng.integers(len(whole), size=300), rng.integers(8, size=300), strict=True)]:
        damaged = bytearray(whole)
        damaged[place] ^= 1 << bit
        Path("policy.pt").write_bytes(damaged)
        try:
            assert Policy.load("policy.pt").encoded() == expected
        except UserError as error:
            refusals += "damaged" in str(error)
    assert refusals > 150


def test_a_policy_of_format_1_with_numpy_numbers_opens():
    content = torch.load(POLICY / "policy.pt")
    torch.save(content | {"spec": content["spec"] | {"slots": np.int64(content["spec"]["slots"])}}, "policy.pt")
    assert Policy.load("policy.pt").network.spec == Policy.load(POLICY).network.spec


def test_another_runs_checkpoint_is_refused():
    for seed in range(2):
        allot(f"{SHORT} seed={seed} run_dir=run{seed}")
    shutil.copy("run1/checkpoints/resume.pt", "run0/checkpoints")
    refused("train resume=run0 steps=512", "resume.pt belongs to another run")


@pytest.mark.parametrize("other", ["scheduling_dqn", "strategy_ppo"])
def test_another_runs_checkpoint_of_format_1_is_refused(other):
    shutil.copytree(POLICY, "run")
    checkpoint = torch.load(STORED / f"format1_{other}/checkpoints/resume.pt")
    if other == POLICY.name.removeprefix("format1_"):  # the same settings, and other weights than the final policy's
        tensor_files.save(
            torch.load("run/policy.pt") | {"step": checkpoint["learner"]["step"]}, Path("run/checkpoints/final.pt")
        )
        next(iter(checkpoint["learner"]["agent"]["network"].values())).add_(1)
    torch.save(checkpoint, "run/checkpoints/resume.pt")
    with pytest.raises(UserError, match="belongs to another run"):
        allot("train resume=run steps=9999")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text.replace("\nseed: 0", "\nseed: 7"), "config.yaml was edited.*see seed"),
        (lambda text: text.replace("\nsteps: 256", "\nsteps: 512"), "config.yaml was edited.*see steps"),
        (lambda text: text[: len(text) // 2], "config.yaml is cut short"),
        (lambda text: text[:-3], "config.yaml was edited or damaged"),
        (lambda text: "", "config.yaml is cut short"),
    ],
)
def test_an_edited_or_cut_config_is_refused(change, message):
    allot(f"{SHORT} run_dir=run")
    Path("run/config.yaml").write_text(change(Path("run/config.yaml").read_text()))
    refused("train resume=run", message)


def test_a_run_goes_on_from_a_copy_with_other_line_ends_no_hidden_files_and_a_damaged_journal():
    allot(f"{SHORT} run_dir=first")
    shutil.copytree("first", "run", ignore=shutil.ignore_patterns(".*"))
    Path("run/config.yaml").write_bytes(Path("run/config.yaml").read_bytes().replace(b"\n", b"\r\n"))
    Path("run/tracking.jsonl").write_bytes(b"\0\0\n[1]\n{}\n" + Path("run/tracking.jsonl").read_bytes()[50:])
    allot("train resume=run steps=512")
    assert RunRecord.read(Path("run")).history.validation.steps.tolist() == list(range(64, 513, 64))


@pytest.mark.parametrize(
    "line", [f"{SHORT} run_dir=run", f"evaluate policy={POLICY}", f"solve policy={POLICY} input={SCENARIO}"]
)
def test_a_full_disk_gets_a_message_and_leaves_no_scrap(line, monkeypatch):
    def fail(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(UserError, match=r"^Could not write \S+: No space left on device.$"):
        allot(line)
    assert not list(Path().rglob("*.partial"))


def test_torchs_own_account_of_a_failed_write_is_not_shown():
    with Path("/dev/full").open("r+b", buffering=0) as full, pytest.raises(OSError, match="No space left"):
        tensor_files.write({"kind": "policy", "weights": torch.zeros(9999)}, full)


def test_python_is_held_to_the_same_rules():
    Path("plan.csv").write_text("mine")
    with pytest.raises(api.UserError, match="plan.csv exists"):
        api.solve(POLICY, input=SCENARIO)


def test_without_a_ledger_a_name_alone_does_not_make_a_file_allots():
    line = f"evaluate policy={POLICY} env.test_instances=4 out=out"
    allot(line)
    Path("out/.allot-files").unlink()
    Path("out/report.html").write_text("mine")
    with pytest.raises(UserError, match="report.html exists, and `allot evaluate` did not write it"):
        allot(line)
    assert Path("out/report.html").read_text() == "mine"


def test_the_ledger_is_not_written_through_a_link():
    Path("mine").write_text("mine")
    Path("out").mkdir()
    Path("out/.allot-files").symlink_to("../mine")
    refused(f"evaluate policy={POLICY} out=out", "is a link")


def test_another_runs_results_are_not_compared():
    allot(f"{SHORT} run_dir=run")
    results = json.loads(Path("run/results.json").read_text())
    results["scores"]["policy"] += 0.1
    Path("run/results.json").write_text(json.dumps(results))
    with pytest.raises(UserError, match="is another run's"):
        RunRecord.read(Path("run"))
