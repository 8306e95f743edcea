import json
import shutil
from pathlib import Path

import pytest
import torch

from allot.errors import UserError
from allot.runs.folder import RunFolder
from tests.runs import TINY, allot, same_weights, start_allot

DDP = f"train {TINY['ppo']} hardware=ddp network.normalise=true"


def test_two_processes_learn_one_policy_and_resume_exactly(in_tmp, quick_runs, monkeypatch):
    def save_and_copy_at_half_time(folder, content, save=RunFolder.save_checkpoint):
        save(folder, content)
        if content["learner"]["step"] == 1024:
            shutil.copytree(folder.path, "halves")

    monkeypatch.setattr(RunFolder, "save_checkpoint", save_and_copy_at_half_time)
    allot(f"{DDP} run_dir=whole")
    leader = torch.load("whole/checkpoints/resume.pt")["learner"]
    (follower,) = leader["other_ranks"]
    torch.testing.assert_close(leader["agent"]["network"], follower["agent"]["network"], atol=0, rtol=0)
    assert leader["curriculum"] == follower["curriculum"] and leader["step"] == follower["step"] == 2048
    assert leader["agent"]["experience"]["time"] * 8 * 2 == 2048
    assert leader["envs"]["rng"] != follower["envs"]["rng"] and leader["agent"]["rng"] != follower["agent"]["rng"]
    assert json.loads(Path("whole/results.json").read_text())["instances"] == 8

    with pytest.raises(UserError, match="began with hardware.processes=2"):
        allot("train resume=halves hardware=cpu")
    allot("train resume=halves")
    assert same_weights("whole/checkpoints/final.pt", "halves/checkpoints/final.pt")


def test_the_workers_of_every_process_end_in_silence(in_tmp):
    line = f"{DDP} env=gym env.vectorise=workers agent.envs=2 agent.batch=16 steps=128 tracking.enabled=false"
    with start_allot(line) as process:
        output = process.communicate()[0]
    assert process.returncode == 0 and "Traceback" not in output, output


def test_a_table_is_refused(in_tmp):
    with pytest.raises(UserError, match="averages gradients"):
        allot(f"train {TINY['tabular']} hardware=ddp")
