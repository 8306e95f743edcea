"""A problem is a description: its settings, what a policy sees, its rules and metrics, and a source of instances.

Playing belongs to `evaluation/`. What only some problems can do, such as planning, is in `protocols.py`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from allot.envs.interface import Episodes, Mix, Spec, Stream
from allot.metric import Metric
from allot.problems.settings import ProblemSettings
from allot.problems.source import Source

type Parameters = tuple[float, ...]
type PlayOnTraining = Callable[[Parameters], np.ndarray]  # a rule's finished episodes, with those parameters


@dataclass(frozen=True)
class Rule:
    """A rule of thumb. Its parameters are tuned on training instances, by one of `grid`, `axes`, `fit` and `bounds`."""

    name: str
    kind: int
    grid: Sequence[Parameters] = ((),)
    parameter_names: tuple[str, ...] = ()
    axes: tuple[Parameters, ...] = ()  # each parameter's values, where a whole grid would be too large
    fit: Callable[[PlayOnTraining], Sequence[Parameters]] | None = None  # works the grid out from training instances
    bounds: Sequence[tuple[float, float]] = ()  # each parameter's lowest and highest value, to be fitted by CMA-ES
    gentler: Callable[[Parameters], Parameters] | None = None  # a step towards today's way, if a guard is broken
    meaning: str = ""  # for reports


class Problem(ABC):
    Settings: ClassVar[type[ProblemSettings]] = ProblemSettings
    feature_version: ClassVar[int] = 1  # raise it when an observation changes its meaning

    settings: Any  # an instance of `Settings`
    spec: Spec
    source: Source
    rules: tuple[Rule, ...] = ()
    metric = Metric("return")  # the one that judges
    reported: tuple[Metric, ...] = ()  # shown beside it
    today: str | None = None  # the rule that users follow today; None takes the best one
    guards: Mapping[str, float] = {}  # the margin of each measure that may not get much worse than under that rule
    notes: tuple[str, ...] = ()  # what the user must know to read the results
    idle_settings: Mapping[str, str] = {}  # keys that do nothing under the others, each with what it would need
    can_randomise = False
    lanes = 512  # instances played at once when scoring

    @abstractmethod
    def __init__(self, settings: Any) -> None: ...

    @abstractmethod
    def training_envs(self, size: int, seed: int, mix: Mix) -> Stream: ...

    @abstractmethod
    def episodes(self, tickets: np.ndarray, for_rule: bool = False) -> Episodes:
        """One lane for each ticket. A problem that coarsens a policy's moves for speed gives a rule the fine ones."""

    def batches(self, tickets: np.ndarray) -> list[np.ndarray]:
        """Indices of the tickets to play together."""
        return np.split(np.arange(len(tickets)), range(self.lanes, len(tickets), self.lanes))

    def instance_names(self, tickets: np.ndarray) -> list[str]:
        """What a report calls each instance."""
        return [f"instance {number}" for number in range(1, len(tickets) + 1)]
