import signal
from pathlib import Path

import pytest
import torch
import yaml
from hydra.core.override_parser.overrides_parser import OverridesParser
from joblib.externals.loky import get_reusable_executor

import allot as api
from allot.cli.command_line import CommandLine
from allot.cli.main import main
from allot.cli.sweep import one_job, plan_sweep, share_of_cores
from allot.errors import Interrupted, UserError
from allot.runs.folder import RunFolder
from allot.runs.journal import read_start
from allot.runs.mlflow_store import PARENT_TAG, open_client
from allot.runs.outcomes import read_outcomes
from allot.runs.provenance import as_params
from allot.runs.record import RunRecord
from allot.training.learner import Learner
from tests.runs import ROOT, SMALL, TINY, allot, files_in, learner_of, same_weights, signal_once

pytestmark = pytest.mark.usefixtures("in_tmp", "quick_runs")
PPO = f"{TINY['ppo']} steps=256 validate_every=128"
POISONED = "env=gym env.id=Poisoned-v0 agent=ppo agent.envs=2 steps=300 validate_every=300 env.test_instances=2"


@pytest.fixture
def quick_jobs(monkeypatch):
    """Leave out what takes most of a tiny job's time and has no part in these tests."""
    monkeypatch.setattr("allot.evaluation.rules._best_parameters", lambda problem, rule, *_: rule.grid[0])
    monkeypatch.setattr("gc.collect", lambda: 0)
    monkeypatch.setattr("hydra.plugins.sweeper.Sweeper.validate_batch_is_legal", lambda *_: None)
    monkeypatch.setattr("allot.reports.comparison_report.draw_figures", lambda _: {})


def only_sweep():
    (folder,) = Path("runs").iterdir()
    return folder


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


def test_jobs_that_hydra_moves_into_the_sweeps_folder_are_found_and_find_their_data(quick_jobs):
    Path("log.csv").write_text("submit,duration\n" + "".join(f"{9 * row},{50 + row % 7}\n" for row in range(100)))
    launcher = "hydra/launcher=joblib hydra.launcher.n_jobs=1 hydra.job.chdir=true"
    allot(f"train -m {PPO} env.data=log.csv env.episode_jobs=5 seed=0,1 {launcher}")
    assert [outcome.status for outcome in read_outcomes(only_sweep())] == ["finished"] * 2
    assert len((only_sweep() / "per_seed.csv").read_text().splitlines()) == 3 and not (only_sweep() / "runs").exists()
    assert {read_start(job)["home"] for job in only_sweep().glob("*seed*/")} == {str(Path.cwd())}


def test_a_job_leaves_a_run_alone_in_which_another_process_trains(quick_jobs, monkeypatch):
    line = f"train -m {PPO} seed=0"
    signal_once(monkeypatch, signal.SIGTERM, seed=0, step=64)
    with pytest.raises(Interrupted):
        allot(line)
    (job,) = only_sweep().glob("*seed*/")
    before = files_in(job)
    with RunFolder(job).locked(), pytest.raises(UserError, match="still running"):
        allot(line)
    assert files_in(job) == before


def test_a_sweep_finds_jobs_of_format_1_under_their_own_names(quick_jobs):
    line = f"train -m {PPO} seed=0"
    allot(line)
    (job,) = only_sweep().glob("*seed*/")
    config = yaml.safe_load((job / "config.yaml").read_text())
    del config["checksum"], config["run_id"]
    (job / "config.yaml").write_text(yaml.safe_dump(config | {"format_version": 1}, sort_keys=False))
    for name in ("history.json", ".allot-files"):
        (job / name).unlink()
    job.rename(job.with_name("scheduling_ppo_seed0_00000000"))
    allot(line)
    assert [outcome.status for outcome in read_outcomes(only_sweep())] == ["finished before"]


def test_a_job_runs_where_there_is_no_sigusr2(quick_jobs, monkeypatch):
    monkeypatch.delattr(signal, "SIGUSR2")
    allot(f"train -m {PPO} seed=0")
    assert [outcome.status for outcome in read_outcomes(only_sweep())] == ["finished"]


@pytest.mark.parametrize(
    ("launcher", "threads"),
    [({"n_jobs": 4}, 2), ({"n_jobs": 3}, 2), ({"n_jobs": 16}, 1), ({"cpus_per_task": 3}, 3), ({}, None)],
)
def test_jobs_share_the_cores_out(launcher, threads, monkeypatch):
    monkeypatch.setattr("joblib.cpu_count", lambda: 8)
    assert share_of_cores(launcher) == threads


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
    runs = [RunRecord.read(only_sweep() / outcome.folder) for outcome in outcomes]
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
        settings = as_params({"agent": learner_of(f"{TINY[agent]} {' '.join(typed)}").agent.settings.model_dump()})
        assert [f"{key}={settings[key]}" for key in space] == typed


@pytest.mark.parametrize(
    ("file", "content", "choice"),
    [
        ("search_space/mine.yaml", "env.rewards.missed: interval(-9, 0)", "agent=mine"),
        ("experiment/mine.yaml", "# @package hydra.sweeper\nparams:\n  env.level: easy,hard", "experiment=mine"),
    ],
)
def test_a_plugins_search_cannot_change_what_is_scored(file, content, choice, monkeypatch):
    monkeypatch.setenv("ALLOT_PLUGINS", "")  # so that it is put back
    for name, text in {"agent/mine.yaml": "defaults: [ppo]", file: content}.items():
        Path("plugin", name).parent.mkdir(parents=True)
        Path("plugin", name).write_text(text)
    with pytest.raises(UserError, match="changes what is scored"):
        allot(f"train -m plugins=plugin {choice} hydra/sweeper=optuna")


def test_the_slurm_launcher_requeues_and_is_checked_without_a_gpu():
    words = ["-m", *PPO.split(), "hardware=gpu", "hydra/launcher=slurm"]
    launcher = plan_sweep(CommandLine.parse("train", words))[0].compose().hydra.launcher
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
        ("-m env.level=easy,hard hydra/sweeper=optuna", "env.level changes what is scored.*may search env.slots"),
        ("-m env.rewards.missed=interval(-9,0) hydra/sweeper=optuna", "env.rewards.missed changes what is scored"),
        ("-m env=ordering,strategy hydra/sweeper=optuna", "env changes what is scored"),
        ("-m experiment=acrobot,cartpole hydra/sweeper=optuna", "experiment changes what is scored"),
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


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("+hydra.sweeper.search_space={}", "search_space"),
        ("hydra/sweeper/sampler=motpe", "'motpe' sampler was removed"),
    ],
)
def test_a_sweeper_that_cannot_be_built_gets_a_message(setting, message):
    with pytest.raises(UserError, match=f"settings of hydra.sweeper.* cannot be used: .*{message}"):
        allot(f"train -m {PPO} hydra/sweeper=optuna {setting}")
