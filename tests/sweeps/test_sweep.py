import signal
from pathlib import Path

import pytest
import torch
import yaml
from hydra.core.override_parser.overrides_parser import OverridesParser
from joblib.externals.loky import get_reusable_executor

import allot as api
from allot.cli import sweep_job
from allot.cli.config import CommandLine
from allot.cli.main import main
from allot.cli.sweep_plan import one_job, plan_sweep
from allot.errors import Interrupted, UserError
from allot.reports.finished import FinishedRun
from allot.tracking.outcomes import read_outcomes
from allot.tracking.provenance import flattened
from allot.tracking.store import PARENT_TAG, open_client
from allot.training.learner import Learner
from tests.runs import ROOT, SMALL, TINY, allot, learner_of, same_weights

pytestmark = pytest.mark.usefixtures("in_tmp", "quick_runs")
PPO = f"{TINY['ppo']} steps=256 validate_every=128"
POISONED = "env=gym env.id=Poisoned-v0 agent=ppo agent.envs=2 steps=300 validate_every=300 env.test_instances=2"


@pytest.fixture
def quick_jobs(monkeypatch):
    """Leave out what takes most of a tiny job's time and has no part in these tests."""
    monkeypatch.setattr("allot.evaluation.rules._best_parameters", lambda problem, rule: rule.grid[0])
    monkeypatch.setattr("gc.collect", lambda: 0)
    monkeypatch.setattr("hydra.plugins.sweeper.Sweeper.validate_batch_is_legal", lambda *_: None)
    monkeypatch.setattr("allot.training.run.write_report", lambda *_, **__: None)
    monkeypatch.setattr("allot.reports.comparison_report.draw_figures", lambda _: {})


def only_sweep():
    (folder,) = Path("runs").iterdir()
    return folder


def signal_once(monkeypatch, number, seed, step):
    iterate, pending = Learner.iterate, [number]

    def iterate_and_signal(learner):
        if pending and (learner.settings.seed, learner.step) == (seed, step):
            signal.raise_signal(pending.pop())
        return iterate(learner)

    monkeypatch.setattr(Learner, "iterate", iterate_and_signal)


def test_four_jobs_on_a_new_store_are_children_of_one_run_though_one_fails(quick_jobs):
    line = f"train -m {POISONED} env.kwargs.after=900,20,901,902 run_dir=sweep"
    with pytest.raises(UserError, match=r"^1 of 4 jobs failed.\njob 1 \(env.kwargs.after=20\): Training stopped"):
        allot(f"{line} tracking.enabled=true")
    client = open_client(Path.cwd())
    (experiment,) = (each for each in client.search_experiments() if each.name != "Default")
    runs = client.search_runs([experiment.experiment_id])
    (parent,) = (run for run in runs if PARENT_TAG not in run.data.tags)
    jobs = {run.data.params["env.kwargs.after"]: run for run in runs if run is not parent}
    statuses = {after: run.info.status for after, run in jobs.items()}
    assert statuses == {"900": "FINISHED", "20": "FAILED", "901": "FINISHED", "902": "FINISHED"}
    assert {run.data.tags[PARENT_TAG] for run in jobs.values()} == {parent.info.run_id}
    assert "not finite" in jobs["20"].data.tags["error"] and "test/policy" in jobs["900"].data.metrics
    assert {"comparison.html", "per_seed.csv"} <= {file.path for file in client.list_artifacts(parent.info.run_id)}

    allot("sync run=sweep")
    assert len(client.search_runs([experiment.experiment_id])) == 5
    (from_mlflow,) = api.compare(f"runs:/{parent.info.run_id}", out="again")
    assert len(from_mlflow.groups) == 3 and "have not finished" in Path("again/comparison.html").read_text()


def test_the_same_command_finishes_only_what_is_missing(quick_jobs, monkeypatch, capsys):
    line = f"train -m {PPO} seed=0,1,2"
    signal_once(monkeypatch, signal.SIGTERM, seed=1, step=64)
    with pytest.raises(Interrupted):
        allot(line)
    assert [outcome.status for outcome in read_outcomes(only_sweep())] == ["finished", "stopped"]
    allot(line)
    outcomes = read_outcomes(only_sweep())
    assert [outcome.status for outcome in outcomes] == ["finished before", "finished", "finished"]
    assert "job 1 (seed=1) goes on from step 128" in capsys.readouterr().out
    allot(f"train {PPO} seed=1 run_dir=alone")
    assert same_weights("alone/checkpoints/final.pt", only_sweep() / outcomes[1].folder / "checkpoints/final.pt")


def test_a_job_with_a_wrong_value_or_a_fault_stops_no_other(quick_jobs, monkeypatch):
    iterate = Learner.iterate
    monkeypatch.setattr(Learner, "iterate", lambda learner: iterate(learner) if learner.settings.seed else 1 / 0)
    with pytest.raises(UserError, match=r"(?s)job 0 \(seed=-1\): seed=-1: .*job 1 \(seed=0\): ZeroDivisionError"):
        allot(f"train -m {PPO} seed=-1,0,1")
    _, faulty, good = read_outcomes(only_sweep())
    assert good.status == "finished" and "Traceback" in (only_sweep() / faulty.folder / "train.log").read_text()


def test_joblibs_workers_find_plugins(quick_jobs, monkeypatch):
    monkeypatch.setenv("ALLOT_PLUGINS", "")  # so that it is put back
    line = f"train -m plugins={ROOT / 'examples/my_learning'} {SMALL} env=gym agent=z_loss steps=64"
    try:
        allot(f"{line} hydra/launcher=joblib hydra.launcher.n_jobs=2")
    finally:
        get_reusable_executor(reuse=True).shutdown()
    (outcome,) = read_outcomes(only_sweep())
    assert outcome.status == "finished"
    assert "Training ZLossPPO" in (only_sweep() / outcome.folder / "train.log").read_text()


@pytest.mark.parametrize(
    ("launcher", "threads"),
    [({"n_jobs": 4}, 2), ({"n_jobs": 3}, 2), ({"n_jobs": 16}, 1), ({"cpus_per_task": 3}, 3), ({}, 4)],
)
def test_jobs_share_the_cores_out(launcher, threads, monkeypatch):
    monkeypatch.setattr("joblib.cpu_count", lambda: 8)
    assert sweep_job.share_of_threads(4, launcher) == threads


def test_a_job_saves_before_it_is_requeued_and_then_goes_on(quick_jobs, monkeypatch, capsys):
    def requeue(number, frame):  # as submitit's handler does
        (checkpoint,) = Path("runs").glob("*/*/checkpoints/resume.pt")
        raise SystemExit(torch.load(checkpoint)["learner"]["step"])

    line, earlier = f"train -m {PPO} checkpoint_every=9999", signal.signal(signal.SIGUSR2, requeue)
    signal_once(monkeypatch, signal.SIGUSR2, seed=0, step=128)
    try:
        with pytest.raises(SystemExit, match="192"):
            allot(line)
    finally:
        signal.signal(signal.SIGUSR2, earlier)
    allot(line)
    assert "goes on from step 192" in capsys.readouterr().out


def test_a_search_seeks_the_best_validation_score_and_repeats_no_trial(quick_jobs):
    line = f"train -m {PPO} agent.clip=0.3 hydra/sweeper=optuna"
    allot(f"{line} hydra.sweeper.n_trials=1")
    allot(f"{line} hydra.sweeper.n_trials=2")
    outcomes = read_outcomes(only_sweep())
    assert [outcome.status for outcome in outcomes] == ["finished before", "finished"]
    runs = [FinishedRun.read(only_sweep() / outcome.folder) for outcome in outcomes]
    assert len({run.settings["agent.learning_rate"] for run in runs}) == 2
    assert {run.settings["agent.clip"] for run in runs} == {"0.3"}
    best = yaml.safe_load((only_sweep() / "optimization_results.yaml").read_text())["best_value"]
    assert best == max(run.validation for run in runs) and best not in {run.test for run in runs}


@pytest.mark.parametrize("agent", TINY)
def test_a_ready_space_holds_only_what_its_agent_allows(agent):
    space = yaml.safe_load((ROOT / f"conf/search_space/{agent}.yaml").read_text())
    overrides = OverridesParser.create().parse_overrides([f"{key}={values}" for key, values in space.items()])
    for end in (0, -1):
        typed = one_job(overrides, end)
        settings = flattened(learner_of(f"{TINY[agent]} {' '.join(typed)}").agent.settings.model_dump(), "agent.")
        assert [f"{key}={settings[key]}" for key in space] == typed


def test_the_slurm_launcher_requeues_and_is_checked_without_a_gpu():
    words = ["-m", *PPO.split(), "hardware=gpu", "hydra/launcher=slurm"]
    launcher = plan_sweep(CommandLine.parse("train", words)).line.compose()[1].launcher
    assert launcher._target_.endswith("SlurmLauncher") and launcher.max_num_timeout > 0


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("-m seed=0,1 agent.lerning_rate=1", "^allot: agent.lerning_rate is not a setting"),
        ("-m agent=dqn,pop,ppo", "agent=pop is not one of"),
        ("-m run_dir=a,b", "folder of the whole sweep"),
        ("-m seed=range(0,99999999999)", "at most 10,000 jobs"),
        ("-m agent.discount=interval(0,1)", "add hydra/sweeper=optuna"),
        ("-m seed=0,1 hydra/sweeper=optuna", "luckiest seed"),
        ("-m hydra/sweeper=optuna hydra.sweeper.direction=minimize", "Leave out hydra.sweeper.direction"),
        ("-m hydra/launcher=jobib", "Did you mean joblib"),
        ("-m hydra/launcher=joblib hydra.launcher.n_jobs=0", "n_jobs=0"),
        ("-m hydra/launcher=basic,joblib", "Give it one value"),
        ("-m seed=0,1 --cfg job", "Leave out -m"),
        ("hydra/launcher=joblib", "only to a sweep"),
    ],
)
def test_a_mistake_in_a_sweep_gets_one_message_and_leaves_nothing_behind(line, message):
    with pytest.raises(SystemExit, match=message):
        main(["train", *line.split()])
    assert not list(Path().iterdir())
