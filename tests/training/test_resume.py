import errno
import os
import shutil
import signal
import time
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml

from allot.agents.experience import pick
from allot.errors import UserError
from allot.evaluation.playing import play
from allot.metric import Metric
from allot.networks.policy import Policy
from allot.runs.folder import RunFolder, new_folder
from allot.runs.journal import read_events
from tests.runs import ROOT, TINY, allot, learner_of, same_weights, start_allot, trained

pytestmark = pytest.mark.usefixtures("in_tmp", "quick_runs")
FINAL = "checkpoints/final.pt"


def series(folder, name):
    return [
        (event["step"], event["metrics"][name])
        for event in read_events(Path(folder))[0]
        if name in event.get("metrics", ())
    ]


def wait_for(path, process):
    deadline = time.monotonic() + 120
    while not Path(path).exists():
        assert process.poll() is None and time.monotonic() < deadline, process.communicate()[0]
        time.sleep(0.01)


GRU = "network.gru=8 network.normalise=true"
LOTS = "env=inspection env.size=8 env.lot_size=2"


@pytest.mark.parametrize(
    ("agent", "more"), [*((agent, "") for agent in TINY), ("dqn", f"{GRU} {LOTS}"), ("ppo", GRU), ("reinforce", GRU)]
)
def test_two_halves_equal_the_whole(agent, more):
    allot(f"train {TINY[agent]} {more} run_dir=whole")
    allot(f"train {TINY[agent]} {more} run_dir=halves steps=1088 schedule_steps=2048")
    allot("train resume=halves steps=2048")
    assert same_weights(f"whole/{FINAL}", f"halves/{FINAL}") and same_weights("whole", "halves")
    for name in ("update/learning_rate", "update/epsilon", "curriculum/phase", "update/entropy"):
        assert series("whole", name) == series("halves", name)


@pytest.mark.parametrize(("agent", "stop"), [("ppo", signal.SIGTERM), ("dqn", signal.SIGKILL)])
def test_a_signal_loses_nothing(agent, stop):
    settings = f"{TINY[agent]} steps=6400 checkpoint_every=640 validate_every=640 tracking.enabled=false"
    process = start_allot(f"train {settings} run_dir=stopped")
    wait_for("stopped/checkpoints/step_1280.pt", process)
    process.send_signal(stop)
    output = process.communicate()[0]
    assert not Path("stopped", FINAL).exists()
    if stop != signal.SIGKILL:
        assert process.returncode == 128 + stop
        assert "allot train resume=stopped" in output and "Traceback" not in output
        assert read_events(Path("stopped"))[0][-1]["status"] == "KILLED"
    allot("train resume=stopped")
    allot(f"train {settings} run_dir=whole")
    assert same_weights(f"whole/{FINAL}", f"stopped/{FINAL}") and same_weights("whole", "stopped")
    assert series("whole", "validation/return") == series("stopped", "validation/return")


@pytest.mark.parametrize("agent", ["dqn", "ppo"])
def test_evaluation_and_checkpoints_do_not_touch_the_weights(agent):
    allot(f"train {TINY[agent]} network.gru=4 run_dir=often validate_every=128 checkpoint_every=128")
    allot(f"train {TINY[agent]} network.gru=4 run_dir=never validate_every=9999 checkpoint_every=9999")
    assert same_weights(f"often/{FINAL}", f"never/{FINAL}")


def test_a_run_killed_before_its_first_checkpoint_starts_again():
    allot(f"train {TINY['ppo']} run_dir=whole")
    Path("early/checkpoints").mkdir(parents=True)
    shutil.copy("whole/config.yaml", "early")
    allot("train resume=early")
    assert same_weights(f"whole/{FINAL}", f"early/{FINAL}")


@pytest.mark.parametrize(("decay", "last_rate"), [(0.9, 0.001), (1, 0.0005)])
def test_more_steps_hold_the_schedules_at_their_ends(decay, last_rate):
    allot(
        f"train {TINY['dqn']} run_dir=run agent.epsilon.end=0.25 agent.learning_rate=0.01",
        f"agent.learning_rate_decay={decay}",
    )
    allot("train resume=run steps=3072")
    for name, end in (("update/epsilon", 0.25), ("update/learning_rate", last_rate)):
        assert [value for step, value in series("run", name) if step > 2048] == pytest.approx([end] * 16)


@pytest.mark.parametrize(
    "change", ["agent.learning_rate=0.5", "agent=dqn", "seed=3", "env.level=hard", "run_dir=other"]
)
def test_a_change_that_cannot_be_resumed_is_refused_by_name(change):
    allot(f"train {TINY['ppo']} run_dir=run steps=64")
    with pytest.raises(UserError, match=f"^{change.partition('=')[0]} cannot change"):
        allot(f"train resume=run {change}")


def test_the_first_command_can_be_repeated_with_resume():
    allot(f"train {TINY['ppo']} run_dir=run max_seconds=0.0001")
    assert Policy.load(f"run/{FINAL}").step == 64
    allot(f"train {TINY['ppo']} resume=run max_seconds=null")
    assert Policy.load(f"run/{FINAL}").step == 2048


def test_a_resume_cannot_go_backwards_and_keeps_its_threads():
    allot(f"train {TINY['ppo']} run_dir=run steps=256")
    with pytest.raises(UserError, match="is behind the run"):
        allot("train resume=run steps=100")
    allot("train resume=run hardware=cpu")
    assert RunFolder(Path("run")).load_config()["hardware"] == {"device": "cpu", "threads": 1}


def test_ctrl_c_at_a_terminal_reaches_workers_and_still_saves():
    settings = "env=gym env.vectorise=workers agent=ppo agent.envs=2 steps=99999 checkpoint_every=256"
    process = start_allot(f"train {settings} tracking.enabled=false run_dir=run")
    wait_for("run/checkpoints/resume.pt", process)
    os.killpg(process.pid, signal.SIGINT)
    output = process.communicate()[0]
    assert process.returncode == 130 and "resume=run" in output and "Traceback" not in output


def test_changed_data_is_refused():
    Path("log.csv").write_text("submit,duration\n" + "".join(f"{9 * row},{50 + row % 7}\n" for row in range(100)))
    allot(f"train {TINY['ppo']} run_dir=run steps=64 env.data=log.csv env.episode_jobs=5")
    Path("log.csv").write_text(Path("log.csv").read_text() + "999,5\n")
    with pytest.raises(UserError, match="log.csv"):
        allot("train resume=run steps=128")


def test_a_run_folder_cannot_choose_code_to_run():
    allot(f"train {TINY['ppo']} run_dir=run steps=64")
    config = RunFolder(Path("run")).load_config()
    for change in ({"agent": config["agent"] | {"_target_": "this.s"}}, {"env": {"name": "gym", "id": "this:X-v0"}}):
        RunFolder(Path("run")).save_config(config | change)
        with pytest.raises(UserError, match="If you trust it"):
            allot("train resume=run")


def test_gymnasium_episodes_restart_without_a_false_transition():
    settings = "env=gym env.id=Counter-v0 agent=dqn agent.envs=4 agent.rollout=1 steps=20"
    learner = learner_of(settings)
    learner.load_state_dict(trained(settings).state_dict())
    for _ in range(5):
        learner.iterate()
    experience = learner.agent.experience
    cells = experience.cells(np.arange(experience.time + 1)[:, None], np.arange(4))
    counts, closing = pick(experience.context, cells)[..., 0], pick(experience.closing, cells[:-1])
    assert (counts[1:] == counts[:-1] + 1)[~closing].all() and closing[-5].all()


def test_start_from_takes_the_weights_and_new_settings():
    allot(f"train {TINY['ppo']} run_dir=old")
    learner = learner_of(f"{TINY['dqn']} start_from=old agent.learning_rate=0.0001")
    assert torch.equal(learner.agent.target.value.weight, Policy.load("old").network.value.weight)
    assert (learner.step, learner.agent.learning_rate(0)) == (0, 0.0001)
    with pytest.raises(UserError, match="network.gru=0"):
        learner_of(f"{TINY['dqn']} start_from=old network.gru=8")


def test_a_new_run_never_takes_an_old_ones_folder():
    allot(f"train {TINY['ppo']} run_dir=run steps=64")
    with pytest.raises(UserError, match="resume=run"):
        allot(f"train {TINY['ppo']} run_dir=run")
    assert new_folder("same") != new_folder("same")
    with RunFolder(Path("run")).locked(), pytest.raises(UserError, match="still running"):
        allot("train resume=run")


def test_a_full_disk_leaves_the_last_checkpoint_whole(monkeypatch):
    allot(f"train {TINY['ppo']} run_dir=run")
    before = {path: path.read_bytes() for path in Path("run").rglob("*.pt")}

    def fill_the_disk(content, file):
        file.write(b"half")
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(torch, "save", fill_the_disk)
    with pytest.raises(UserError, match="No space left"):
        allot("train resume=run steps=4096")
    assert {path: path.read_bytes() for path in Path("run").rglob("*.p[ta]*")} == before


def test_a_nan_stops_the_run_and_keeps_the_last_good_checkpoint():
    settings = (
        "env=gym env.id=Poisoned-v0 env.kwargs.after=100 agent=ppo agent.envs=2 agent.rollout=6 checkpoint_every=50"
    )
    with pytest.raises(UserError, match="step 200: the reward is not finite"):
        allot(f"train {settings} run_dir=run")
    assert torch.load("run/checkpoints/resume.pt")["learner"]["step"] == 200
    assert read_events(Path("run"))[0][-1]["status"] == "FAILED"


def test_the_newest_checkpoints_are_the_ones_kept():
    folder = RunFolder(Path("run"))
    for step in range(25_000, 200_001, 25_000):
        folder.save_step(b"a policy", step, keep=3)
    kept = {path.name for path in Path("run/checkpoints").iterdir()}
    assert kept == {f"step_{step}000.pt" for step in (150, 175, 200)}


@pytest.mark.parametrize("higher_is_better", [True, False])
def test_the_policy_is_the_best_on_validation(higher_is_better, monkeypatch):
    monkeypatch.setattr(Metric, "sign", 1 if higher_is_better else -1)
    allot(f"train {TINY['ppo']} run_dir=run validate_every=128 agent.learning_rate=0.03")
    scores, policy = dict(series("run", "validation/return")), Policy.load("run")
    problem = learner_of(TINY["ppo"]).problem
    assert len(set(scores.values())) > 4
    assert scores[policy.step] == (max if higher_is_better else min)(scores.values())
    assert scores[policy.step] == problem.metric.mean(play(problem, policy.act, problem.source.validation))


@pytest.mark.parametrize("stored", sorted((ROOT / "tests/data/stored").glob("*/")), ids=lambda path: path.name)
def test_runs_stored_in_every_format_still_open(stored):
    shutil.copytree(stored, "run")
    expected = yaml.safe_load(Path("run/results.json").read_text())["scores"]
    allot("evaluate policy=run out=again")
    assert yaml.safe_load(Path("again/results.json").read_text())["scores"] == pytest.approx(expected)
    step = torch.load("run/checkpoints/resume.pt")["learner"]["step"]
    allot(f"train resume=run steps={2 * step}")
    assert Policy.load(f"run/{FINAL}").step >= 2 * step


def test_a_run_of_format_1_may_say_how_its_file_is_read():
    rows = "".join(f"{13 + row // 20}.01.24 09:{row % 20:02},{500 + row}\n" for row in range(100))
    Path("log.csv").write_text("submit,duration\n" + rows)
    allot(f"train {TINY['ppo']} run_dir=run steps=64 env.data=log.csv env.episode_jobs=5 env.day_first=true")
    config, checkpoint = RunFolder(Path("run")).load_config(), torch.load("run/checkpoints/resume.pt")
    config["env"]["day_first"] = None
    Path("run/config.yaml").write_text(yaml.safe_dump({"format_version": 1} | config, sort_keys=False))
    torch.save(checkpoint | {"format_version": 1, "run_id": None}, "run/checkpoints/resume.pt")
    Path("run/tracking.jsonl").unlink()
    with pytest.raises(UserError, match="set env.day_first"):
        allot("train resume=run steps=128")
    allot("train resume=run steps=128 env.day_first=true")
    assert Policy.load(f"run/{FINAL}").step == 128
