"""Gymnasium environments behind Allot's batch interface."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv, VectorEnv

from allot.envs.interface import BatchEnv, Episodes, Outcome, Stream, require_legal_actions
from allot.envs.spaces import Translator
from allot.runs.tensor_files import restore, snapshot


class _GymnasiumLanes(BatchEnv):
    def __init__(self, translator: Translator, size: int) -> None:
        super().__init__(translator.spec, size)
        self.translator, self._in_rounds = translator, False
        self._running["score"] = np.nan  # nothing says what a good return is

    def _account(self, reward: np.ndarray, terminated: np.ndarray, ended: np.ndarray) -> Outcome:
        running = self._running
        running["return"] += reward
        running["steps"] += ~self.closing
        if ended.any():
            self._finished.append(running[ended])
            running["return"][ended] = running["steps"][ended] = 0
        if not self.observation.mask.all():
            self.observation.mask[:, 0] |= (ended | (self.closing & self._in_rounds)) & ~self.observation.mask.any(1)
        return Outcome(reward, reward, terminated)


class GymnasiumStream(_GymnasiumLanes, Stream):
    """A vector environment that resets a lane in the step after its ending, which is Allot's closing step."""

    def __init__(self, vector: VectorEnv, translator: Translator, seed: int, seeds: range) -> None:
        super().__init__(translator, vector.num_envs)
        self.vector, self._seeds = vector, seeds
        self._rng = np.random.default_rng([seed, 0])
        self._reset()

    def _reset(self, samples: int = 1) -> None:
        seed = int(self._rng.integers(self._seeds.start, self._seeds.stop - self.size))
        seeds: Any = seed if samples == 1 else [seed + lane // samples for lane in range(self.size)]
        self._show(*self.vector.reset(seed=seeds))
        self.first[:], self.closing[:], self._needs_reset = True, False, False
        self._running["return"] = self._running["steps"] = 0

    def start_round(self, samples: int) -> bool:
        takes_a_seed_for_each = isinstance(self.vector, SyncVectorEnv | AsyncVectorEnv)
        self._in_rounds = True
        self._reset(samples if takes_a_seed_for_each else 1)
        return takes_a_seed_for_each

    def _show(self, observations: Any, infos: dict[str, Any]) -> None:
        self.observation.context[:] = self.translator.contexts(observations, self.size)
        self.observation.mask[:] = self.translator.mask(observations, infos)

    def step(self, actions: np.ndarray) -> Outcome:
        if self._needs_reset:
            self._reset()
            return Outcome(np.zeros(self.size), np.zeros(self.size), np.zeros(self.size, np.bool_))
        observations, reward, terminated, truncated, infos = self.vector.step(self.translator.actions[actions])
        self._show(observations, infos)
        ended = (terminated | truncated) & ~self.closing
        outcome = self._account(np.where(self.closing, 0.0, reward), terminated, ended)
        self.first[:] = self.closing
        self.closing[:] = ended | (self.closing & self._in_rounds)  # in a round, a lane plays on but does not count
        return outcome

    def state_dict(self) -> dict[str, Any]:
        return {"arrays": snapshot([*self.observation, self.first]), "rng": self._rng.bit_generator.state}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """The environments' own state is out of reach, so their episodes are cut short, as by a time limit."""
        restore([*self.observation, self.first], state["arrays"])
        self._rng.bit_generator.state = state["rng"]
        self.closing[:] = self._needs_reset = True

    def close(self) -> None:
        """A worker may have died with the error that ended the run; that error is the one to show."""
        with suppress(OSError, EOFError):
            self.vector.close()


class GymnasiumEpisodes(_GymnasiumLanes, Episodes):
    """One episode for each seed. Unlike a vector environment, it spends nothing on lanes that have ended."""

    def __init__(
        self, envs: Sequence[gymnasium.Env], translator: Translator, seeds: list[int], most_steps: int
    ) -> None:
        super().__init__(translator, len(envs))
        self.envs, self._seeds, self._most_steps = envs, seeds, most_steps
        for lane, seed in enumerate(seeds):
            self._show(lane, *envs[lane].reset(seed=seed))

    def _show(self, lane: int, observation: Any, info: dict[str, Any]) -> None:
        self.observation.context[lane] = self.translator.context(observation)
        self.observation.mask[lane] = self.translator.mask(observation, info)

    def step(self, actions: np.ndarray) -> Outcome:
        reward, terminated, truncated = (
            np.zeros(self.size),
            np.zeros(self.size, np.bool_),
            np.zeros(self.size, np.bool_),
        )
        for lane in np.flatnonzero(~self.closing).tolist():
            action = self.translator.actions[actions[lane]]
            observation, reward[lane], terminated[lane], truncated[lane], info = self.envs[lane].step(action)
            self._show(lane, observation, info)
        ended = terminated | truncated | (self._running["steps"] + 1 >= self._most_steps) & ~self.closing
        outcome = self._account(reward, terminated, ended)
        self.first[:] = False
        self.closing |= ended
        return outcome

    def follow_rule(self, kind: int, parameters: Sequence[float]) -> None:
        """The one rule that fits any environment: a legal action at random."""
        rng, mask = np.random.default_rng(self._seeds[0]), self.observation.mask
        while not self.closing.all():
            require_legal_actions(mask)
            self.step((mask + rng.random(mask.shape)).argmax(1))

    def close(self) -> None:
        for env in self.envs:
            env.close()
