"""Problems by name. Each has an `env/NAME.yaml`, in Allot or in a plugin. A saved policy stores only the name."""

from collections.abc import Collection, Iterable, Mapping
from typing import TYPE_CHECKING, Any

import yaml

from allot import plugins
from allot.errors import UserError
from allot.secrets import SECRETS_KEY, variables_in
from allot.settings import dotted, nearest, overlay

if TYPE_CHECKING:  # `import allot` must not wait for Numba
    from allot.problems.problem import Problem
    from allot.problems.settings import Inherited, ProblemSettings


def problem_names() -> list[str]:
    return list(plugins.options("env"))


def problem_class(name: str) -> type[Problem]:
    from allot.problems.problem import Problem

    if name not in (names := problem_names()):
        raise UserError(
            f"There is no problem {name!r}; the problems are {', '.join(names)}.{nearest(name, names)} "
            f"If it comes from a plugin, {plugins.HOW_TO_NAME}."
        )
    file, content = plugins.options("env")[name], _read(name)
    if content.get("name") != name or "_target_" not in content:
        raise UserError(f"{file} needs `name: {name}`, and `_target_: module.Class` for the problem's class.")
    return plugins.class_at(content["_target_"], Problem, f"{file}: _target_")  # type: ignore[type-abstract]


def make_problem(name: str, inherited: Inherited | None = None, **settings: Any) -> Problem:
    """Build a problem from its defaults, with `settings` laid over them."""
    from allot.problems.compile_errors import compile_kernels
    from allot.problems.guards import guards_of, today_of
    from allot.problems.simulated import SimulatedProblem

    kind = problem_class(name)
    problem = kind(kind.Settings.for_problem(overlay(defaults_of(name), settings), inherited))
    today_of(problem), guards_of(problem)  # they refuse wrong names and margins
    if isinstance(problem, SimulatedProblem) and not kind.__module__.startswith("allot."):
        compile_kernels(problem.simulation, name)
    return problem


def stored_settings(problem: Problem) -> dict[str, Any]:
    """What a policy keeps of its problem. Its file is found again from any folder."""
    stored, file = problem.settings.as_stored(), problem.source.file
    return stored if file is None else stored | {"data": str(file.path.resolve())}


def as_of_today(stored: Mapping[str, Any]) -> dict[str, Any]:
    """Stored settings, with the keys that were added since."""
    return {**stored, **problem_class(stored["name"]).Settings.before_added, **stored}


def check_stored(stored: Mapping[str, Any], typed: Collection[str]) -> None:
    """A saved file chooses no code and reads no variable: the user types such settings again. Keys are below `env`."""
    for key, value in dotted(stored.get(SECRETS_KEY) or {}, f"{SECRETS_KEY}.").items():
        if variables_in(value) and key not in typed and SECRETS_KEY not in typed:
            raise UserError(
                f"env.{key} came from the environment, so it was not stored. Give it again: 'env.{key}={value}'"
            )
    problem_class(stored["name"]).Settings.check_stored(stored, typed)


def changed_keys(settings: ProblemSettings) -> list[str]:
    """The keys that differ from the problem's defaults."""
    defaults = type(settings).checked(defaults_of(settings.name))
    return [key for key, value in settings if value != getattr(defaults, key)]


def refuse_idle(problem: Problem, keys: Iterable[str]) -> None:
    for key in keys:
        if key in problem.idle_settings:
            raise UserError(f"env.{key} is set, but applies only to {problem.idle_settings[key]}.")


def require_trainable(problem: Problem) -> None:
    """Refuse data that no run could learn from and be judged on."""
    from allot.problems.protocols import ChecksData

    if isinstance(problem, ChecksData):
        problem.check_for_training()
    source = problem.source
    if source.file is None or source.is_large_enough:
        return
    if source.seen_before:
        raise UserError(
            f"Too little of {source.file.path} is left to validate and test on: the policy of start_from= has already "
            "seen its later parts. Use that policy's settings for the file, or a file with newer records."
        )
    raise UserError(
        f"{source.file.path} is too small to train on or tune on: its later parts must give at least two instances "
        "each for validation and test, and copies of earlier instances do not count. Leave out env.data to use "
        "generated instances. Then give that folder as policy=, with this file, to `allot evaluate` or `allot solve`."
    )


def defaults_of(name: str) -> dict[str, Any]:
    return {key: value for key, value in _read(name).items() if key not in ("defaults", "_target_")}


def _read(name: str) -> dict[str, Any]:
    file = plugins.options("env")[name]
    try:
        return dict(yaml.safe_load(file.read_text(encoding="utf-8")))
    except (yaml.YAMLError, TypeError, ValueError) as error:
        raise UserError(f"{file} is not a YAML file of keys and values: {error}") from None
