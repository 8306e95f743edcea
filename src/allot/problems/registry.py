"""Problems by name. A saved policy stores the name, never a path to code."""

from collections.abc import Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Any

import yaml

from allot.errors import UserError
from allot.settings import CONF, nearest

if TYPE_CHECKING:
    from allot.problems.problem import Problem
    from allot.problems.splits import ProblemSettings

PROBLEMS = {
    "scheduling": "allot.problems.scheduling.problem:Scheduling",
    "inspection": "allot.problems.inspection.problem:Inspection",
    "ordering": "allot.problems.ordering.problem:Ordering",
    "strategy": "allot.problems.strategy.problem:Strategy",
    "autotune": "allot.problems.autotune.problem:Autotune",
    "gym": "allot.problems.gym.problem:Gym",
}


def problem_class(name: str) -> type["Problem"]:
    if name not in PROBLEMS:
        raise UserError(
            f"There is no problem {name!r}; the problems are {', '.join(PROBLEMS)}.{nearest(name, PROBLEMS)}"
        )
    module, attribute = PROBLEMS[name].split(":")
    return getattr(import_module(module), attribute)


def make_problem(name: str, **settings: Any) -> "Problem":
    """Build a problem from its defaults in `conf/env/`, with `settings` laid over them."""
    problem_type = problem_class(name)
    return problem_type(problem_type.Settings.checked(overlay(_defaults(name), settings), "env"))


def changed_keys(settings: "ProblemSettings") -> list[str]:
    """The keys that differ from the problem's defaults."""
    defaults = type(settings).checked(_defaults(settings.name))
    return [key for key, value in settings if value != getattr(defaults, key)]


def _defaults(name: str) -> dict[str, Any]:
    defaults = yaml.safe_load((CONF / "env" / f"{name}.yaml").read_text(encoding="utf-8"))
    defaults.pop("defaults", None)  # Hydra's own list
    return defaults


def overlay(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in changes.items():
        nested = isinstance(value, Mapping) and isinstance(merged.get(key), Mapping)
        merged[key] = overlay(merged[key], value) if nested else value
    return merged
