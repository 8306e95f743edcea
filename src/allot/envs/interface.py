"""The one interface between problems and agents.

Shapes, here and everywhere: B environments (lanes), K action slots, C context features, F features of a candidate,
N legal candidates in a batch, T or L steps in time.
"""

import operator
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from allot.errors import UserError

# Names one instance: a seed for a generated level, or a row of a user's file. Salt changes only its chance events.
TICKET = np.dtype((np.record, [("key", "i8"), ("level", "i8"), ("randomised", "?"), ("salt", "i8")]), align=True)


@dataclass(frozen=True)
class Spec:
    context: int
    slots: int
    features: int = 0  # 0: the slots are fixed actions with no features of their own
    byte_context: bool = False  # whole numbers from 0 to 255, stored in a quarter of the room
    image: tuple[int, int, int] | None = None  # height, width and channels, if the context is a flattened image
    image_peak: float = 1.0  # the brightest value of that image
    # Named groups of one-hot entries that start the context. A table is keyed by them.
    buckets: tuple[tuple[str, tuple[str, ...]], ...] = field(default=(), repr=False)
    actions: tuple[str, ...] = ()  # the names of fixed actions, if they have any
    signals: tuple[str, ...] = ()  # the names of the signals that start the context, where a tuner may take over
    # What each number of the context, and of a candidate's row, stands for. Names are optional.
    context_names: tuple[str, ...] = field(default=(), repr=False, compare=False)
    feature_names: tuple[str, ...] = field(default=(), repr=False, compare=False)

    def __post_init__(self) -> None:
        for name in ("context", "slots", "features"):  # a size worked out with NumPy becomes a plain number
            object.__setattr__(self, name, operator.index(getattr(self, name)))
        for size, names in ((self.context, self.context_names), (self.features, self.feature_names)):
            if names and len(names) != size:
                raise UserError(f"The Spec gives {len(names)} names for {size} numbers: {', '.join(names)}.")

    @classmethod
    def named(cls, context: Sequence[str], slots: int, features: Sequence[str] = (), **more: Any) -> Spec:
        """The sizes follow from the names."""
        return cls(
            len(context), slots, len(features), context_names=tuple(context), feature_names=tuple(features), **more
        )

    def accepts(self, other: Spec) -> bool:
        """Whether a network built for this spec can act on the other. With candidate features, K is free."""
        return replace(other, slots=self.slots) == self and (self.features > 0 or other.slots == self.slots)


class Observation(NamedTuple):
    context: np.ndarray  # [B, C]
    candidates: np.ndarray  # [B, K, F]; rows of illegal slots hold anything
    mask: np.ndarray  # [B, K]

    @classmethod
    def zeros(cls, spec: Spec, size: int) -> Observation:
        return cls(
            np.zeros((size, spec.context), np.uint8 if spec.byte_context else np.float32),
            np.zeros((size, spec.slots, spec.features), np.float32),
            np.zeros((size, spec.slots), np.bool_),
        )


def require_legal_actions(mask: np.ndarray) -> None:
    if not mask.any(1).all():
        raise UserError("The environment offers no legal action, in an episode that has not ended.")


class Outcome(NamedTuple):
    reward: np.ndarray  # [B] as the problem defines it
    shaped_reward: np.ndarray  # [B] what agents learn from: the same best policy, with credit given sooner
    terminated: np.ndarray  # [B] the problem's own ending, or that of a stage: no later reward counts


@dataclass(frozen=True)
class Mix:
    """What a curriculum asks of the generator."""

    level_weights: tuple[float, ...] = (1.0,)
    randomised: float = 0.0
    phase: int = 0  # stamped on episodes as they start, so that older ones do not count for a newer phase

    @classmethod
    def only(cls, level: int | None, levels: int, randomised: float = 0.0, phase: int = 0) -> Mix:
        """All episodes from one level; with none named, from all alike."""
        return cls(tuple(float(level in (index, None)) for index in range(levels)), randomised, phase)


EPISODE_ORIGIN = ("lane", "level", "phase")


def episode_dtype(metrics: tuple[str, ...]) -> np.dtype:
    """A finished episode: where it came from, its return, its score from 0 to 1 and the problem's own metrics."""
    counts = [(name, "i8") for name in (*EPISODE_ORIGIN, "steps")]
    return np.dtype(counts + [(name, "f8") for name in ("return", "score", *metrics)])


def joined(episodes: Sequence[np.ndarray]) -> np.ndarray:
    """Through their bytes: NumPy's own concatenation compares every field of every part first."""
    return np.frombuffer(bytearray().join(part.tobytes() for part in episodes), episodes[0].dtype)


class BatchEnv(ABC):
    """B environments that step together. The arrays it exposes are overwritten by the next step.

    After an episode ends, its lane shows either the next episode's start (`first`) or, for one step, the ended
    episode's last observation (`closing`). A closing lane has a legal slot but ignores it: that step is no transition.
    An episode cut by an outside time limit closes without having terminated: its last observation has a value.
    """

    def __init__(self, spec: Spec, size: int, metrics: tuple[str, ...] = ()) -> None:
        self.spec = spec
        self.size = size
        self.observation = Observation.zeros(spec, size)
        self.first = np.ones(size, np.bool_)
        self.closing = np.zeros(size, np.bool_)
        self.mix = Mix()
        self._running = np.zeros(size, episode_dtype(metrics))
        self._running["lane"] = np.arange(size)
        self._finished: list[np.ndarray] = []

    @abstractmethod
    def step(self, actions: np.ndarray) -> Outcome:
        """Take one slot in each lane."""

    def finished(self) -> np.ndarray:
        """The episodes that ended since the last call."""
        episodes, self._finished = joined([self._running[:0], *self._finished]), []
        return episodes

    def close(self) -> None:  # noqa: B027  (most environments hold nothing to release)
        """Release worker processes and windows."""


class Episodes(BatchEnv):
    """Each lane plays one given instance, and then stays closed."""

    @abstractmethod
    def follow_rule(self, kind: int, parameters: Sequence[float]) -> None:
        """Play every episode to its end."""

    def by_lane(self) -> np.ndarray:
        """The finished episodes, in the order of the instances."""
        episodes = self.finished()
        return episodes[episodes["lane"].argsort()]


class Stream(BatchEnv):
    """Environments for training, which never run out of episodes."""

    @abstractmethod
    def start_round(self, samples: int) -> bool:
        """Start a new episode in every lane. From now on a lane stays closed from its ending until the next round.

        Returns whether each run of `samples` lanes got the same instance, which not every environment can give.
        """

    @abstractmethod
    def state_dict(self) -> dict[str, Any]: ...

    @abstractmethod
    def load_state_dict(self, state: dict[str, Any]) -> None: ...
