"""What Hydra's Optuna sweeper is told: which keys to search, and to maximise what each job returns."""

import logging
import re
from collections.abc import Sequence
from typing import Any

import yaml
from hydra.core.override_parser.types import Override

from allot import plugins
from allot.cli.command_line import Composed
from allot.errors import UserError
from allot.problems.registry import problem_class
from allot.settings import dotted, key_of

REFUSED = {
    "hydra.sweeper.direction": "a search always seeks the best validation score, whether that is high or low",
    "hydra.sweeper.storage": "the same command goes on from the sweep's folder, and needs no other storage",
}


def search_overrides(first_job: Composed, overrides: Sequence[Override]) -> list[str]:
    config, sweeper = first_job.values, first_job.hydra.sweeper
    typed = {override.key_or_group for override in overrides}
    for key in typed & REFUSED.keys():
        raise UserError(f"Leave out {key}: {REFUSED[key]}.")
    searched = {override.key_or_group for override in overrides if override.is_sweep_override()}
    searched |= set(map(key_of, sweeper.params or {}))
    space = [] if searched else _ready_space(config, str(first_job.choices["agent"]), typed)
    _refuse_unfair_keys({*searched, *map(key_of, space)}, config["env"]["name"])

    _quieten_optuna()
    settings: dict[str, Any] = {"direction": "maximize", "max_failure_rate": 1.0}
    if sweeper.sampler.get("seed", 0) is None:
        settings["sampler.seed"] = config["seed"] % 2**32  # the same trials come again, and find their runs
    added = [f"hydra.sweeper.{key}={value}" for key, value in settings.items() if f"hydra.sweeper.{key}" not in typed]
    return added + space


def _refuse_unfair_keys(keys: set[str], problem: str) -> None:
    """Trials compete on one validation score, so they must all be scored alike."""
    allowed = [f"env.{key}" for key in problem_class(problem).Settings.searchable]
    for key in sorted(keys):
        if key == "seed":
            raise UserError("A search would pick the luckiest seed. Give one, and sweep over seeds after the search.")
        if key not in allowed and re.split("[.@/]", key)[0] in ("env", "experiment", "tuned"):
            but = f" Of this problem's keys, it may search {', '.join(allowed)}." if allowed else ""
            raise UserError(
                f"{key} changes what is scored, so a search would pick the easiest problem. Give it one value.{but}"
            )


def _quieten_optuna() -> None:
    """The sweep itself tells of each trial, and of why it failed."""
    import optuna

    optuna.logging.set_verbosity(logging.WARNING)
    logging.getLogger("hydra_plugins.hydra_optuna_sweeper").setLevel(logging.ERROR)


def _ready_space(config: dict[str, Any], agent: str, typed: set[str]) -> list[str]:
    """A key that was typed keeps its value. A schedule that a preset made a constant has no `start` to search."""
    file = plugins.options("search_space").get(agent)
    space = yaml.safe_load(file.read_text(encoding="utf-8")) if file else {}
    free = [f"++{key}={values}" for key, values in space.items() if key in dotted(config) and key not in typed]
    if not free:
        raise UserError(
            f"There is nothing to search for agent={agent}. Give a range, as in "
            f"'agent.learning_rate=tag(log,interval(1e-4,1e-2))', or a plugin with search_space/{agent}.yaml."
        )
    return free
