"""Which instances are for training, validation and test: seeds of a generator, or parts of a user's file."""

from typing import Any, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from allot.envs.simulated import tickets_for
from allot.settings import Settings

# Seeds of generated instances. They depend on no run's `seed`, and the three never meet.
VALIDATION_SEEDS = range(2**30)
TEST_SEEDS = range(2**30, 2**31)
TRAINING_SEEDS = range(2**31, 2**52)
TUNING_INSTANCES = 512


class ProblemSettings(Settings):
    name: str
    validation_instances: int = Field(ge=2, le=100_000)
    test_instances: int = Field(ge=2, le=100_000)


class LevelledSettings(ProblemSettings):
    """Instances come from a named level of the generator, or from a file."""

    data: str | None
    level: str | None
    levels: dict[str, Any]

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.level is not None and self.data is not None:
            raise ValueError("env.level chooses generated instances and env.data a file; give only one")
        if self.level is not None and self.level not in self.levels:
            raise ValueError(f"level={self.level} is not one of {', '.join(self.levels)}")
        return self


class Instances(NamedTuple):
    """Tickets for each use."""

    tuning: np.ndarray  # training instances, for the rules' parameters
    validation: np.ndarray
    test: np.ndarray
    everything: np.ndarray  # all of `env.data`; without a file, the test instances


def split_in_order(count: int) -> tuple[range, range, range]:
    """The first 60% for training, the next 20% for validation and the rest for test; all empty below three."""
    if count < 3:
        return range(0), range(0), range(0)
    validation, test = count * 3 // 5, count * 4 // 5
    return range(validation), range(validation, test), range(test, count)


def even_pieces(part: range, longest: int) -> tuple[np.ndarray, np.ndarray]:
    """Starts and stops. Every episode counts alike in a mean, so none may be a short remainder."""
    count = -(-len(part) // longest)
    bounds = part.start + np.arange(count + 1) * len(part) // max(count, 1)
    return bounds[:-1], bounds[1:]


def generated_instances(level: int, settings: ProblemSettings) -> Instances:
    test = TEST_SEEDS[: settings.test_instances]
    parts = TRAINING_SEEDS[:TUNING_INSTANCES], VALIDATION_SEEDS[: settings.validation_instances], test, test
    return Instances(*(tickets_for(keys, level) for keys in parts))


def instances_of_all_levels(levels: int, settings: ProblemSettings) -> Instances:
    instances = generated_instances(0, settings)
    for tickets in instances:
        tickets["level"] = tickets["key"] % levels
    return instances


def file_instances(
    level: int, settings: ProblemSettings, training: range, validation: range, test: range, everything: range
) -> Instances:
    parts = (
        _spread_over(training, TUNING_INSTANCES),
        _spread_over(validation, settings.validation_instances),
        _spread_over(test, settings.test_instances),
        everything,
    )
    return Instances(*(tickets_for(keys, level) for keys in parts))


def _spread_over(keys: range, most: int) -> np.ndarray:
    """At most `most` of the keys, evenly spaced."""
    return np.linspace(keys.start, keys.stop - 1, min(most, len(keys))).round().astype(np.int64)
