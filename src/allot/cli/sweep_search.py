"""What Hydra's Optuna sweeper is told: which keys to search, and to maximise what each job returns."""

import logging
from collections.abc import Sequence
from typing import Any

import yaml
from hydra.core.override_parser.types import Override

from allot import plugins
from allot.errors import UserError
from allot.tracking.provenance import flattened

REFUSED = {
    "hydra.sweeper.direction": "a search always seeks the best validation score, whether that is high or low",
    "hydra.sweeper.storage": "the same command goes on from the sweep's folder, and needs no other storage",
}


def search_overrides(config: dict[str, Any], hydra: Any, overrides: Sequence[Override]) -> list[str]:
    typed = {override.key_or_group for override in overrides}
    swept = {override.key_or_group for override in overrides if override.is_sweep_override()}
    for key in typed & REFUSED.keys():
        raise UserError(f"Leave out {key}: {REFUSED[key]}.")
    for key in swept & {"seed", "env"}:
        raise UserError(f"A search would pick the luckiest {key}. Give one, and sweep over {key} after the search.")
    _quieten_optuna()
    settings: dict[str, Any] = {"direction": "maximize", "max_failure_rate": 1.0}
    if hydra.sweeper.sampler.get("seed", 0) is None:
        settings["sampler.seed"] = config["seed"] % 2**32  # the same trials come again, and find their runs
    added = [f"hydra.sweeper.{key}={value}" for key, value in settings.items() if f"hydra.sweeper.{key}" not in typed]
    return added if swept or hydra.sweeper.params else added + _ready_space(config, hydra.runtime.choices.agent, typed)


def _quieten_optuna() -> None:
    """The sweep itself tells of each trial, and of why it failed."""
    import optuna

    optuna.logging.set_verbosity(logging.WARNING)
    logging.getLogger("hydra_plugins.hydra_optuna_sweeper").setLevel(logging.ERROR)


def _ready_space(config: dict[str, Any], agent: str, typed: set[str]) -> list[str]:
    """A key that was typed keeps its value. A schedule that a preset made a constant has no `start` to search."""
    file = plugins.options("search_space").get(agent)
    space = yaml.safe_load(file.read_text(encoding="utf-8")) if file else {}
    free = [f"++{key}={values}" for key, values in space.items() if key in flattened(config) and key not in typed]
    if not free:
        raise UserError(
            f"There is nothing to search for agent={agent}. Give a range, as in "
            f"'agent.learning_rate=tag(log,interval(1e-4,1e-2))', or a plugin with search_space/{agent}.yaml."
        )
    return free
