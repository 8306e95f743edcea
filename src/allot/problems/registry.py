"""Problems by name. A saved policy stores the name, never a path to code."""

from collections.abc import Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Any

import yaml

from allot import plugins
from allot.errors import UserError
from allot.settings import nearest

if TYPE_CHECKING:
    from allot.problems.problem import Problem
    from allot.problems.splits import ProblemSettings

PROBLEMS = {
    "scheduling": "allot.problems.scheduling.problem:Scheduling",
    "inspection": "allot.problems.inspection.problem:Inspection",
    "ordering": "allot.problems.ordering.problem:Ordering",
    "strategy": "allot.problems.strategy.problem:Strategy",
    "autotune": "allot.problems.autotune.problem:Autotune",
    "cluster": "allot.problems.cluster.problem:Cluster",
    "gym": "allot.problems.gym.problem:Gym",
}


def problem_names() -> list[str]:
    """Allot's own, and one for each `env/NAME.yaml` of a plugin."""
    return list(dict.fromkeys([*PROBLEMS, *plugins.options("env")]))


def problem_class(name: str) -> type["Problem"]:
    if name in PROBLEMS:
        module, attribute = PROBLEMS[name].split(":")
        return getattr(import_module(module), attribute)
    if name not in (names := problem_names()):
        raise UserError(
            f"There is no problem {name!r}; the problems are {', '.join(names)}.{nearest(name, names)} "
            f"If it comes from a plugin, {plugins.HOW_TO_NAME}."
        )
    from allot.problems.problem import Problem

    file, content = plugins.options("env")[name], _read(name)
    if content.get("name") != name or "_target_" not in content:
        raise UserError(f"{file} needs `name: {name}`, and `_target_: module.Class` for the problem's class.")
    return plugins.class_at(content["_target_"], Problem, f"{file}: _target_")  # type: ignore[type-abstract]


def make_problem(name: str, **settings: Any) -> "Problem":
    """Build a problem from its defaults in `env/NAME.yaml`, with `settings` laid over them."""
    problem_type = problem_class(name)
    return problem_type(problem_type.Settings.checked(overlay(_defaults(name), settings), "env"))


def changed_keys(settings: "ProblemSettings") -> list[str]:
    """The keys that differ from the problem's defaults."""
    defaults = type(settings).checked(_defaults(settings.name))
    return [key for key, value in settings if value != getattr(defaults, key)]


def _defaults(name: str) -> dict[str, Any]:
    return {key: value for key, value in _read(name).items() if key not in ("defaults", "_target_")}


def _read(name: str) -> dict[str, Any]:
    file = plugins.options("env")[name]
    try:
        return dict(yaml.safe_load(file.read_text(encoding="utf-8")))
    except (yaml.YAMLError, TypeError, ValueError) as error:
        raise UserError(f"{file} is not a YAML file of keys and values: {error}") from None


def overlay(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in changes.items():
        nested = isinstance(value, Mapping) and isinstance(merged.get(key), Mapping)
        merged[key] = overlay(merged[key], value) if nested else value
    return merged
