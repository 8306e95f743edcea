"""Ways for tests to run Allot: as objects, as the command in this process, or as a process of its own."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import torch

import tests.probes  # noqa: F401
from allot.cli.command_line import CommandLine
from allot.cli.commands import run_config
from allot.cli.main import run
from allot.evaluation.playing import play
from allot.networks.policy import Policy
from allot.training.learner import Learner
from allot.workflows.learner import TrainSettings, build_learner

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared"
# Runs that take a fraction of a second, and in which DQN's replay wraps.
SMALL = "steps=2048 agent.envs=8 agent.rollout=8 env.validation_instances=8 env.test_instances=8"
SMALL += " validate_every=0.25 checkpoint_every=0.25 hardware.threads=1"
TINY = {
    "dqn": f"agent=dqn {SMALL} agent.batch=32 agent.replay=512 agent.learn_from=128 agent.updates=1",
    "ppo": f"agent=ppo {SMALL} agent.batch=32",
    "reinforce": f"agent=reinforce env=ordering {SMALL} agent.samples=4 env.level=small",
    "tabular": f"agent=tabular env=strategy {SMALL}",
}


def config_of(overrides):
    return run_config(CommandLine.parse("train", overrides.split()).compose())


def learner_of(overrides):
    return build_learner(TrainSettings.checked(config_of(overrides)))


def trained(overrides):
    learner = learner_of(overrides)
    while learner.step < learner.settings.steps:
        learner.iterate()
    return learner


def score_of(learner):
    problem = learner.problem
    return problem.metric.mean(play(problem, learner.policy().act, problem.source.test.tickets))


def allot(line, *more):
    """Run a command here. It stays out of MLflow unless the line asks for it."""
    command, *overrides = line.split()
    untracked = (
        ["tracking.enabled=false"] if command in ("train", "evaluate") and "tracking.enabled" not in line else []
    )
    run(command, [*overrides, *more, *untracked])


def start_allot(line, **environment):
    command = [sys.executable, "-c", "from allot.cli.main import main; main()", *line.split()]
    environment = os.environ | {"PYTHONPATH": str(ROOT), "PYTHONUNBUFFERED": "1"} | environment
    return subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, env=environment, process_group=0
    )


def same_weights(one, other):
    ours, theirs = (Policy.load(path).network.state_dict() for path in (one, other))
    return all(torch.equal(ours[name], theirs[name]) for name in ours)


def files_in(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file() and path.suffix != ".lock"}


def signal_once(monkeypatch, number, seed, step):
    iterate, pending = Learner.iterate, [number]

    def iterate_and_signal(learner):
        if pending and (learner.settings.seed, learner.step) == (seed, step):
            signal.raise_signal(pending.pop())
        return iterate(learner)

    monkeypatch.setattr(Learner, "iterate", iterate_and_signal)
