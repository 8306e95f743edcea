"""What a user declares to the tuner, and what it hands back."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from allot.envs.interface import Observation
from allot.envs.kernels import ILLEGAL
from allot.envs.knobs import knob_spec, observe_knobs
from allot.errors import UserError
from allot.settings import Settings, Share
from allot.surrogate.grid import Grid, Positions

MOST_KNOBS, MOST_VALUES, MOST_SIGNALS = 64, 10_000, 1024
DQN_KEYWORDS = (
    "train_every_seconds", "train_every_steps", "updates", "batch", "replay", "learning_rate", "discount",
    "epsilon", "epsilon_decay", "epsilon_end",
)  # fmt: skip
LearnerName = Literal["model", "dqn"]


class Knob:
    """Allowed values, in the order that steps move through them, and the one that is always safe."""

    def __init__(self, values: Iterable[int | float | str], default: int | float | str) -> None:
        self.values = [value.item() if isinstance(value, np.generic) else value for value in values]
        if not all(value is None or type(value) in (int, float, str, bool) for value in self.values):
            raise UserError(f"A knob's values must be numbers or text, which can be saved; got {self.values[:5]}.")
        if not 2 <= len(self.values) <= MOST_VALUES or len(set(self.values)) < len(self.values):
            raise UserError(f"A knob needs 2 to {MOST_VALUES:,} different values; got {self.values[:20]}.")
        if default not in self.values:
            raise UserError(f"The default {default!r} is not one of the knob's values, {self.values[:20]}.")
        self.default = default


class TunerSettings(Settings):
    """The keyword arguments of `Tuner`. docs/online.md explains each."""

    learner: LearnerName | None = None  # the model, unless a keyword of the DQN's is given
    episode_steps: PositiveInt = 100
    train_every_seconds: PositiveFloat | None = 300
    train_every_steps: PositiveInt | None = None
    updates: PositiveInt = 200  # in one round of training
    batch: PositiveInt = 32
    replay: int = Field(10_000, ge=8)
    learning_rate: PositiveFloat = 0.01
    discount: Share = 0.95
    epsilon: Share = 0.2
    epsilon_decay: Share = 0.995  # for each episode
    epsilon_end: Share = 0.01
    rollback: bool = True
    threshold: NonNegativeFloat = 0.1  # of the reward's scale
    reward_scale: PositiveFloat | None = None  # measured, unless declared
    block_steps: PositiveInt = 6
    settle_steps: NonNegativeInt | None = None  # measured, unless declared
    change_cost: NonNegativeFloat | None = None  # likewise
    trial_episodes: PositiveInt = 5
    limits: dict[str, float | tuple[float | None, float | None]] = Field(default_factory=dict)  # a most, or a range
    min_seconds_between_changes: NonNegativeFloat = 0
    shadow: bool = False
    log_every_seconds: PositiveFloat = 60
    history: PositiveInt = 1000  # episodes
    save_every_episodes: PositiveInt = 100
    tracking: bool = False
    seed: NonNegativeInt = 0

    def dqn_keywords(self, has_start: bool) -> list[str]:
        """Those that were given, of the keywords that only the DQN has."""
        return [*(["start_from"] if has_start else []), *(key for key in DQN_KEYWORDS if key in self.model_fields_set)]

    def chosen_learner(self, has_start: bool) -> LearnerName:
        keywords = self.dqn_keywords(has_start)
        if keywords and self.learner == "model":
            raise UserError(f"{keywords[0]} applies only to learner='dqn'. Leave out one of the two.")
        return self.learner or ("dqn" if keywords else "model")

    def check_against(self, signals: Sequence[str], has_folder: bool) -> None:
        for name in self.limits.keys() - set(signals):
            raise UserError(f"limits names {name!r}, which is not one of the signals, {list(signals)}.")
        for name, limit in self.limits.items():
            if isinstance(limit, tuple) and limit[0] is not None and limit[1] is not None and limit[0] > limit[1]:
                raise UserError(f"limits gives {name} the range {limit}. Write (least, most).")
        if self.batch > self.replay:
            raise UserError(f"batch={self.batch} is more than replay={self.replay} can hold.")
        if self.tracking and not has_folder:
            raise UserError("tracking needs folder=, where its records wait for MLflow.")
        if (self.train_every_steps or 0) > self.replay:
            raise UserError(
                f"train_every_steps must be at most replay={self.replay}, or steps would be lost unlearned."
            )


@dataclass(frozen=True)
class Action:
    name: str  # "hold", a knob's name with - or +, or "restore"
    knobs: dict[str, Any]  # the values to apply now
    recommended: dict[str, Any]  # the same, except in shadow mode
    slot: int | None = field(repr=False)  # None where the DQN has nothing to learn from the step
    positions: tuple[Positions, Positions] = field(repr=False)  # before and after
    block: int | None = field(repr=False)  # of a trial, if the step counts as evidence


class Episode(NamedTuple):
    number: int
    mean_reward: float
    epsilon: float
    knobs: dict[str, Any]  # at its end


class Verdict(NamedTuple):
    """Why a policy was promoted or rolled back."""

    reason: Literal["better", "worse", "no evidence", "limit", "no feedback", "untested"]
    step: int
    difference: float = 0.0  # in mean reward: the new policy's less the last good one's
    interval: tuple[float, float] | None = None  # 95%
    pairs: int = 0  # of blocks
    signal: str | None = None  # the one past its limit

    @property
    def is_promotion(self) -> bool:
        return self.reason in ("better", "untested")


class Panel:
    """The user's knobs and signals, as observations for a policy."""

    def __init__(self, knobs: Mapping[str, Knob], signals: Sequence[str]) -> None:
        if not 1 <= len(knobs) <= MOST_KNOBS or not all(isinstance(knob, Knob) for knob in knobs.values()):
            raise UserError(f"knobs must map 1 to {MOST_KNOBS} names to Knob(values, default).")
        if isinstance(signals, str) or len(signals) > MOST_SIGNALS or len(set(signals)) < len(signals):
            raise UserError(f"signals must list at most {MOST_SIGNALS:,} different names.")
        self.knobs, self.signals = dict(knobs), list(signals)
        self.spec = knob_spec(self.signals, list(knobs))
        self.defaults = self.positions({name: knob.default for name, knob in knobs.items()})
        self.grid = Grid([len(knob.values) for knob in knobs.values()], self.defaults)

    def declared(self) -> dict[str, Any]:
        """What a policy or a saved state must share with this tuner."""
        return {"knobs": {name: knob.values for name, knob in self.knobs.items()}, "signals": self.signals}

    def values(self, positions: Positions) -> dict[str, Any]:
        return {
            name: knob.values[position] for (name, knob), position in zip(self.knobs.items(), positions, strict=True)
        }

    def positions(self, values: Mapping[str, Any]) -> Positions:
        return tuple(knob.values.index(values[name]) for name, knob in self.knobs.items())

    def read(self, state: Any) -> np.ndarray:
        """A mapping by name, or a sequence in the declared order. What is missing or no number becomes NaN."""
        if isinstance(state, Mapping):
            return np.array([as_number(state.get(name)) for name in self.signals])
        if (isinstance(state, Sequence) or np.ndim(state) == 1) and len(state) == len(self.signals):
            return np.array([as_number(value) for value in state])
        return np.full(len(self.signals), math.nan)

    def observation(self, signals: Any, positions: Positions) -> Observation:
        observation, moves = Observation.zeros(self.spec, 1), np.zeros(self.spec.slots, np.int64)
        observe_knobs(signals, np.array(positions), self.grid.sizes, observation.context[0], moves)
        observation.mask[0] = moves != ILLEGAL
        return observation


def as_number(value: Any) -> float:
    try:
        return float(value)
    except TypeError, ValueError, OverflowError:
        return math.nan


def checked_weights(weights: Mapping[str, Any]) -> dict[str, float]:
    for name, weight in weights.items():
        if not math.isfinite(as_number(weight)):
            raise UserError(f"reward gives {name} the weight {weight!r}, which is no finite number.")
    return {name: float(weight) for name, weight in weights.items()}


def is_same(ours: Any, theirs: Any) -> bool:
    """Equal, and for knobs in the same order too: the order says which action is which."""
    return ours == theirs and (not isinstance(ours, dict) or list(ours) == list(theirs))
