"""`allot check`"""

from typing import Any

from pydantic import Field, PositiveFloat, PositiveInt

from allot.errors import UserError
from allot.problems.checker import Checker
from allot.problems.registry import make_problem
from allot.problems.simulated import SimulatedProblem
from allot.settings import Settings


class CheckSettings(Settings):
    instances: int = Field(ge=1, le=4096)
    most_steps: PositiveInt
    python_seconds: PositiveFloat


def main(config: dict[str, Any]) -> None:
    settings = CheckSettings.checked({key: value for key, value in config.items() if key not in ("env", "curriculum")})
    problem = make_problem(**{key: value for key, value in config["env"].items() if key != "_target_"})
    if not isinstance(problem, SimulatedProblem):
        raise UserError(f"env={problem.settings.name} has no simulator. Use gymnasium.utils.env_checker on it.")
    checker = Checker(problem, settings.most_steps)
    finished = checker.check_uncompiled(settings.python_seconds)
    cut_short = "" if finished else " Raise python_seconds to play every episode to its end."
    print(f"No index was out of range in {checker.steps:,} uncompiled steps.{cut_short}")
    episodes = checker.check_compiled(settings.instances)
    print(f"There was no mistake in {episodes:,} episodes of env={problem.settings.name}.")
