"""Any Gymnasium environment with discrete actions, as a problem. An instance is a seed for `reset`."""

import multiprocessing
import signal
import sys
import warnings
from collections.abc import Collection, Mapping
from typing import Any, Literal

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from pydantic import Field, NonNegativeInt, PositiveInt

from allot.envs.from_gymnasium import GymnasiumEpisodes, GymnasiumStream
from allot.envs.interface import Mix
from allot.envs.spaces import MASK, MaskInInfo, Translator
from allot.errors import UserError
from allot.plugins import HOW_TO_NAME, is_named_module
from allot.problems.problem import Problem, Rule
from allot.problems.settings import ProblemSettings
from allot.problems.source import TRAINING_SEEDS, generated

MOST_EVALUATED_STEPS = 20_000  # of one episode, where the environment has no time limit
RESET_SEEDS = range(TRAINING_SEEDS.start, 2**32)  # NumPy's older generators take no more


class GymSettings(ProblemSettings):
    id: str
    kwargs: dict[str, Any]
    keep: list[NonNegativeInt] | None = Field(min_length=1)
    max_episode_steps: PositiveInt | None
    vectorise: Literal["auto", "in_process", "workers"]

    searchable = ("keep", "vectorise")

    @classmethod
    def check_stored(cls, stored: Mapping[str, Any], typed: Collection[str]) -> None:
        """`module:ID` imports the module, so it is for the user to name."""
        module, colon, _ = str(stored["id"]).rpartition(":")
        if colon and "id" not in typed and not is_named_module(module):
            raise UserError(
                f"This run's environment comes from the module {module}, which a saved file may not import. "
                f"If you trust it, add env.id={stored['id']} or, for a plugin, {HOW_TO_NAME}."
            )


class Gym(Problem):
    Settings = GymSettings
    settings: GymSettings
    lanes = 100
    rules = (Rule("random", 0),)

    def __init__(self, settings: GymSettings) -> None:
        self.settings = settings
        self.source = generated(settings)
        self._arguments = dict(settings.kwargs)
        if settings.max_episode_steps is not None:
            self._arguments["max_episode_steps"] = settings.max_episode_steps
        try:
            env = gymnasium.make(settings.id, **self._arguments)
        except ModuleNotFoundError as error:
            raise UserError(f"env.id={settings.id}: {error} Install it, or put its folder on PYTHONPATH.") from None
        except (gymnasium.error.Error, TypeError, ValueError, KeyError) as error:
            raise UserError(
                f"Gymnasium could not make env.id={settings.id} with env.kwargs={settings.as_stored()['kwargs']}: "
                f"{error}"
            ) from None
        with env:
            assert env.spec is not None
            self._registered, self._time_limit = env.spec.id, env.spec.max_episode_steps
            self.translator = Translator(env.observation_space, env.action_space, settings.keep)
            observation, info = MaskInInfo(env).reset(seed=0)
            self.translator.mask(observation, info)  # a mask of the wrong size is refused before a run exists
            self._masks_in_info = MASK in info
        self.spec = self.translator.spec
        if self._time_limit is None:
            self.notes = (
                f"{settings.id} has no time limit, so scoring stops an episode at {MOST_EVALUATED_STEPS:,} steps.",
            )

    def training_envs(self, size: int, seed: int, mix: Mix) -> GymnasiumStream:
        vector = self._own_vector_form(size) if self.settings.vectorise == "auto" else None
        if vector is None:
            arguments: dict[str, Any] = {
                "wrappers": [MaskInInfo, _shielded],
                "disable_env_checker": True,
                **self._arguments,
            }
            if self.settings.vectorise == "workers":
                vector = _in_workers(self._registered, size, arguments)
            else:
                vector = gymnasium.make_vec(self._registered, size, "sync", **arguments)
        return GymnasiumStream(vector, self.translator, seed, RESET_SEEDS)

    def _own_vector_form(self, size: int) -> VectorEnv | None:
        """The environment's own, if it has one that resets in the next step and keeps the masks."""
        registered = gymnasium.spec(self._registered)
        if registered.vector_entry_point is None or registered.additional_wrappers:
            return None
        try:
            vector = gymnasium.make_vec(self._registered, size, "vector_entry_point", **self._arguments)
        except TypeError, UserError:  # it need not take what the single form takes, such as a time limit
            return None
        resets_later = vector.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP) == AutoresetMode.NEXT_STEP
        if resets_later and (not self._masks_in_info or MASK in vector.reset(seed=0)[1]):
            return vector
        vector.close()
        return None

    def episodes(self, tickets: np.ndarray, for_rule: bool = False) -> GymnasiumEpisodes:
        arguments = self._arguments | {"disable_env_checker": True}
        envs = [MaskInInfo(gymnasium.make(self._registered, **arguments)) for _ in tickets]
        return GymnasiumEpisodes(
            envs, self.translator, tickets["key"].tolist(), self._time_limit or MOST_EVALUATED_STEPS
        )

    def instance_names(self, tickets: np.ndarray) -> list[str]:
        return [f"seed {key}" for key in tickets["key"]]


def _in_workers(name: str, size: int, arguments: Mapping[str, Any]) -> VectorEnv:
    """Forked workers have what this process has: a notebook's classes, the registry, and the masking of secrets.

    Python's default, a fork server, gives them none of these, and runs the user's script again in each.
    """
    context = "fork" if sys.platform == "linux" else None
    with warnings.catch_warnings():
        # Python counts the idle threads of numerical libraries. The workers only step the environment.
        warnings.filterwarnings("ignore", "This process .* is multi-threaded", DeprecationWarning)
        return gymnasium.make_vec(name, size, "async", {"context": context}, **arguments)


def _shielded(env: gymnasium.Env) -> gymnasium.Env:
    """Ctrl-C and a scheduler's SIGTERM reach workers too. They must live on until the run is saved and closes them."""
    if multiprocessing.current_process().name.startswith("Worker<"):
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_IGN)
    return env
