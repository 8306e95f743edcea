"""A curriculum turns the generator's knobs. It sees only which level an episode had, and its score from 0 to 1."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, NamedTuple

import numpy as np

from allot.envs.interface import Mix
from allot.errors import UserError
from allot.settings import Settings, Share


class Levels(NamedTuple):
    """What a problem lets a curriculum choose."""

    names: tuple[str, ...]
    judged: int | None  # the level of validation and test instances; None for all alike
    can_randomise: bool

    def only(self, name: str | None, randomised: float, key: str, phase: int = 0) -> Mix:
        """All episodes from one level; with no name, the one the policy is judged on."""
        if name is not None and name not in self.names:
            raise UserError(f"{key}.level={name} is not one of this problem's levels: {', '.join(self.names)}.")
        if randomised and not self.can_randomise:
            raise UserError(f"{key}.randomised must be 0: this problem has nothing to randomise.")
        index = self.judged if name is None else self.names.index(name)
        return Mix.only(index, len(self.names), randomised, phase)


class Curriculum(ABC):
    Settings: ClassVar[type[Settings]]

    @abstractmethod
    def __init__(self, settings: Any, levels: Levels, schedule_steps: int) -> None: ...

    @property
    @abstractmethod
    def mix(self) -> Mix: ...

    @property
    @abstractmethod
    def phase(self) -> str: ...

    @abstractmethod
    def report(self, episodes: np.ndarray, step: int) -> None:
        """Hear of the episodes that ended in an iteration."""

    def metrics(self) -> dict[str, float]:
        return {}

    def state_dict(self) -> dict[str, Any]:
        return {}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        vars(self).update({name: state[name] for name in self.state_dict()})


class FixedSettings(Settings):
    level: str | None
    randomised: Share


class Fixed(Curriculum):
    """One level throughout."""

    Settings = FixedSettings

    def __init__(self, settings: FixedSettings, levels: Levels, schedule_steps: int) -> None:
        self._mix = levels.only(settings.level, settings.randomised, "curriculum")

    @property
    def mix(self) -> Mix:
        return self._mix

    @property
    def phase(self) -> str:
        return "fixed"

    def report(self, episodes: np.ndarray, step: int) -> None:
        """Nothing changes."""
