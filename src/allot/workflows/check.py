"""`allot check`: look for the usual mistakes in a problem."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import yaml
from pydantic import Field, PositiveFloat, PositiveInt

from allot.errors import UserError
from allot.evaluation.saved import problem_of
from allot.networks.build import build_network
from allot.networks.policy import Policy
from allot.problems.checker import Checker
from allot.problems.registry import make_problem, stored_settings
from allot.problems.simulated import SimulatedProblem
from allot.settings import CONF, Settings


class CheckSettings(Settings):
    env: dict[str, Any]
    instances: int = Field(ge=1, le=4096)
    most_steps: PositiveInt
    python_seconds: PositiveFloat


def check(settings: CheckSettings) -> None:
    problem = make_problem(**settings.env)
    if not isinstance(problem, SimulatedProblem):
        raise UserError(f"env={problem.settings.name} has no simulator. Use gymnasium.utils.env_checker on it.")
    checker = Checker(problem, settings.most_steps)
    finished = checker.check_uncompiled(settings.python_seconds)
    cut_short = "" if finished else " Raise python_seconds to play every episode to its end."
    print(f"No index was out of range in {checker.steps:,} uncompiled steps.{cut_short}")
    episodes = checker.check_compiled(settings.instances)
    print(f"There was no mistake in {episodes:,} episodes of env={problem.settings.name}.")
    _save_and_reload(problem)
    print("A policy for it was saved, and loaded again.")


def _save_and_reload(problem: SimulatedProblem) -> None:
    network = build_network(problem.spec, yaml.safe_load((CONF / "network/auto.yaml").read_bytes()))
    policy = Policy(network, stored_settings(problem), problem.feature_version, data_hash=problem.source.data_hash)
    with TemporaryDirectory() as folder:
        policy.save(Path(folder) / "policy.pt")
        reloaded = problem_of(Policy.load(folder), {})
    if changed := [key for key, value in policy.env.items() if stored_settings(reloaded)[key] != value]:
        raise UserError(
            f"env.{changed[0]} changes when a policy is saved and loaded. Its validator must accept its result."
        )
