"""What a problem may offer besides its description. It offers one of these by having its method."""

from __future__ import annotations  # or inspect.signature would fail on names that only type checkers import

from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from allot.envs.interface import Observation
from allot.envs.simulated import SimulatedEpisodes
from allot.problems.problem import Problem
from allot.shown import ShownTable

if TYPE_CHECKING:
    from matplotlib.figure import FigureBase

type Row = tuple[Any, ...]
type Decide = Callable[[Observation, np.ndarray], np.ndarray]  # (observation, which lanes start an episode) -> slots
type Choose = Callable[[SimulatedEpisodes], np.ndarray]  # -> the next move of each lane, by a policy or a rule
type Replay = Callable[[Problem], SimulatedEpisodes]  # plays the scored stretch, in this problem or a variant of it


class Plan(NamedTuple):
    columns: tuple[str, ...]
    rows: list[Row]
    draw: Callable[[FigureBase], None] | None = None  # its picture


class Solved(NamedTuple):
    """What an exact solver found for each instance in its time."""

    episodes: np.ndarray  # under its best plans
    bounds: np.ndarray  # [B] no plan scores better; infinite where it proved nothing


class Parts(NamedTuple):
    """One long episode as consecutive parts, such as weeks."""

    noun: str
    names: list[str]
    values: np.ndarray  # of the metric
    weights: np.ndarray  # of each in the episode's value


class Contender(NamedTuple):
    name: str
    replay: Replay


class Findings(NamedTuple):
    """What a problem adds to its results. Each text is a sentence or two."""

    caveat: str = ""  # opens the verdict, and makes it give gains as ratios
    payers: str = ""
    robustness: str = ""
    is_robust: bool = True  # else that sentence is a warning, which an export repeats
    tables: tuple[ShownTable, ...] = ()
    figures: Mapping[str, Any] = {}  # for results.json


class RuleToDeploy(NamedTuple):
    name: str
    parameters: Mapping[str, float]
    reason: str  # a sentence or two on why it is this rule
    warnings: tuple[str, ...]  # from its evaluation
    was_asked_for: bool  # by name, whatever the recommendation
    source: str  # what the user gave as `policy=`
    settings: Mapping[str, Any]  # as stored
    facts: Mapping[str, Any]


class Deployment(NamedTuple):
    files: dict[str, bytes]  # by name
    notes: tuple[str, ...] = ()  # to print


@runtime_checkable
class ScoresInOnePiece(Protocol):
    """For a log that is scored in one unbroken replay."""

    def parts(self, played: SimulatedEpisodes) -> Parts: ...

    def audit(self, today: Contender, chosen: Contender) -> Findings: ...


@runtime_checkable
class StartsFromRule(Protocol):
    def prepare_training(self, parameters: Mapping[str, Mapping[str, float]]) -> str | None:
        """Take note of the tuned rules, and name the one that the policy should imitate first, if any."""


@runtime_checkable
class Deploys(Protocol):
    """For rules that another system can run. An export has only what was saved, so it builds no problem."""

    deploys_as: str  # the `format=` of `allot export`

    def deployment_facts(self) -> dict[str, Any]:
        """Plain data to save with the tuned rules: what `deployment` needs that the settings do not say."""

    @classmethod
    def deployment(cls, chosen: RuleToDeploy) -> Deployment: ...


@runtime_checkable
class WritesPlans(Protocol):
    plan_columns: tuple[str, ...]

    def plan(self, state: Any) -> Iterable[Row]:
        """The rows for an instance that has been played. Allot puts the instance's number before each."""


@runtime_checkable
class WritesNamedPlans(Protocol):
    plan_columns: tuple[str, ...]

    def named_plan(self, state: Any, key: int) -> Iterable[Row]:
        """The same under the names in the user's file, where `key` picks the instance."""


@runtime_checkable
class DrawsPlans(Protocol):
    def draw_plan(self, figure: FigureBase, state: Any, key: int) -> None:
        """In place of `draw`, for a picture that shows names from the user's file."""


@runtime_checkable
class LogsSteps(Protocol):
    log_columns: tuple[str, ...]

    def step_log(self, played: SimulatedEpisodes) -> Iterable[Row]:
        """What happened, step by step, in each of the episodes."""


@runtime_checkable
class Advises(Protocol):
    def advise(self, choose: Choose) -> Plan:
        """The next moves, where the file's instances are part-way and cannot be played to their end."""


@runtime_checkable
class PartlyKnown(Protocol):
    def known_in_advance(self, tickets: np.ndarray) -> np.ndarray:
        """Which instances hide nothing at their start. It stands in for `fully_known` where they differ."""


@runtime_checkable
class KnowsOptimum(Protocol):
    def optimum(self, tickets: np.ndarray) -> np.ndarray | None:
        """The best possible value of the metric on each instance, where that is quick to work out."""


@runtime_checkable
class SolvesExactly(Protocol):
    def solve_exactly(self, start: SimulatedEpisodes, seconds: float) -> Solved:
        """Improve on these finished episodes, with so many seconds for each."""


@runtime_checkable
class HasGroups(Protocol):
    def groups(self, tickets: np.ndarray) -> np.ndarray | None:
        """A label for each instance, by which results break down. `grouped_by` may say what the labels are."""


@runtime_checkable
class HasFormulas(Protocol):
    def formula(self, rule: str, parameters: Mapping[str, float]) -> str | None:
        """A tuned rule in words."""


@runtime_checkable
class ChecksData(Protocol):
    def check_for_training(self) -> None:
        """Refuse a file that no run could learn from."""
