"""Allot's problems under Gymnasium ids such as `allot/Scheduling-v0`. Keyword arguments are the `env.*` settings."""

import re
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import gymnasium

from allot import plugins
from allot.envs.interface import Mix
from allot.problems.registry import make_problem, problem_names

if TYPE_CHECKING:
    from allot.envs.to_gymnasium import AllotEnv, AllotVectorEnv


def register() -> None:
    """The problem `bin_packing` is `allot/BinPacking-v0`."""
    for name in problem_names():
        identifier = f"allot/{re.sub('[^a-zA-Z0-9]', '', name.title())}-v0"
        if name != "gym" and identifier not in gymnasium.registry:
            gymnasium.register(
                identifier,
                entry_point=f"{__name__}:single",
                vector_entry_point=f"{__name__}:vector",
                kwargs={"name": name},
            )


def add_plugins(folders: plugins.Folders) -> None:
    """Make the problems, agents and networks in a folder known, also to Gymnasium. `plugins=` does the same."""
    plugins.add(folders)
    register()


def single(render_mode: str | None = None, **settings: Any) -> AllotEnv:
    from allot.envs.to_gymnasium import AllotEnv  # here, because `import allot` must not wait for Numba

    return AllotEnv(*_parts(settings), render_mode)


def vector(num_envs: int, render_mode: str | None = None, **settings: Any) -> AllotVectorEnv:
    from allot.envs.to_gymnasium import AllotVectorEnv

    return AllotVectorEnv(*_parts(settings), num_envs, render_mode)


def _parts(settings: dict[str, Any]) -> tuple[Any, Any, Any]:
    problem: Any = make_problem(**settings)
    simulation, source = problem.simulation, problem.source
    if not len(source.tuning):  # a file too small to split is played whole
        keys = source.unseen.tickets["key"]
        simulation = replace(simulation, training_keys=(range(keys.min(), keys.max() + 1),) * len(source.levels))
    return simulation, Mix.only(source.level, len(source.levels)), problem.draw


single.metadata = {"render_modes": ["rgb_array"], "render_fps": 4}  # type: ignore[attr-defined]  # `make` reads it
