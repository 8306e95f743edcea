"""Ways for tests to run Allot: as objects, as the command in this process, or as a process of its own."""

import os
import subprocess
import sys
from pathlib import Path

import torch
from hydra import compose, initialize_config_dir
from omegaconf import OmegaConf

import tests.probes  # noqa: F401
from allot.cli.config import register_resolvers
from allot.cli.main import run
from allot.cli.train import build_learner
from allot.evaluation.playing import play
from allot.networks.policy import Policy
from allot.settings import CONF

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
    register_resolvers()
    with initialize_config_dir(str(CONF), version_base="1.3"):
        forced = [f"++{word}" if "." in word.partition("=")[0] else word for word in overrides.split()]
        config = OmegaConf.to_container(compose("train", forced), resolve=True)
    config["env"].pop("_target_")
    return {key: value for key, value in config.items() if key not in ("resume", "run_dir")}


def learner_of(overrides):
    return build_learner(config_of(overrides))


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
