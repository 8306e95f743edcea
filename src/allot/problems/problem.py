"""What training, evaluation and the command line ask of a problem."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from allot.envs.interface import BatchEnv, Mix, Observation, Spec, Stream
from allot.envs.simulated import SimulatedEpisodes, SimulatedStream, Simulation
from allot.envs.simulator import lane_of
from allot.errors import UserError
from allot.problems.splits import Instances, ProblemSettings

if TYPE_CHECKING:
    from matplotlib.figure import FigureBase


class Planner(ABC):
    """Works out whole episodes ahead, where a policy decides step by step."""

    @abstractmethod
    def plans(self, tickets: np.ndarray) -> np.ndarray:
        """The moves [T, B] of each instance. Those past an episode's end are ignored."""


Decide = Callable[[Observation, np.ndarray], np.ndarray]  # (observation, which lanes start an episode) -> slots
Act = Decide | Planner


class Solved(NamedTuple):
    """What an exact solver found for each instance in its time."""

    episodes: np.ndarray  # under its best plans
    bounds: np.ndarray  # [B] no plan scores better; infinite where it proved nothing


class Metric(NamedTuple):
    name: str
    higher_is_better: bool = True
    is_share: bool = False  # shown in percent

    @property
    def sign(self) -> int:
        return 1 if self.higher_is_better else -1

    def mean(self, episodes: np.ndarray) -> float:
        return float(episodes[self.name].mean())

    def merit(self, episodes: np.ndarray) -> float:
        """The mean, turned so that more is better."""
        return self.sign * self.mean(episodes)

    def show(self, value: float, signed: bool = False) -> str:
        if self.is_share:
            return f"{100 * value:+.1f}" if signed else f"{value:.1%}"
        return f"{value:+,.2f}" if signed else f"{value:,.2f}"


@dataclass(frozen=True)
class Rule:
    """A rule of thumb. With several rows of `grid`, the best on training instances is the one that competes."""

    name: str
    kind: int
    grid: tuple[tuple[float, ...], ...] = ((),)
    parameter_names: tuple[str, ...] = ()
    axes: tuple[tuple[float, ...], ...] = ()  # each parameter's values, where a whole grid would be too large


class Plan(NamedTuple):
    columns: tuple[str, ...]
    rows: list[tuple[Any, ...]]
    draw: Callable[["FigureBase"], None] | None = None  # its picture


class Problem(ABC):
    Settings: ClassVar[type[ProblemSettings]]
    feature_version: ClassVar[int] = 1  # raise it when an observation changes its meaning
    lanes: int = 512  # instances played at once when scoring

    settings: ProblemSettings
    spec: Spec
    instances: Instances
    test_begins: float | None = None  # on the file's clock, where settings can move it
    metric = Metric("return")
    reported: tuple[Metric, ...] = ()  # shown beside it for the policy and every rule
    levels: tuple[str, ...] = ("default",)
    level: int | None = 0  # the one that validation and test instances come from; None for all alike
    can_randomise = False
    fully_known = False  # whether a real planner would know all of an instance at its start
    rules: tuple[Rule, ...] = ()
    notes: tuple[str, ...] = ()  # what the user must know to read the results
    data: Path | None = None
    rules_depend_on: tuple[str, ...] = ()  # settings that give tuned parameters their meaning
    split_by: ClassVar[tuple[str, ...]] = ()  # settings that belong to one file, and are null for another
    grouped_by = "group"

    @abstractmethod
    def __init__(self, settings: Any) -> None: ...

    @abstractmethod
    def training_envs(self, size: int, seed: int, mix: Mix) -> Stream: ...

    @abstractmethod
    def episodes(self, tickets: np.ndarray) -> BatchEnv:
        """One lane for each ticket, which stays closed once its episode has ended."""

    @abstractmethod
    def play_rule(self, kind: int, parameters: tuple[float, ...], tickets: np.ndarray) -> np.ndarray:
        """The finished episodes of a rule, in the order of the tickets."""

    @cached_property
    def data_hash(self) -> str | None:
        if self.data is None:
            return None
        with self.data.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    @classmethod  # noqa: B027  (most settings are only numbers)
    def check_stored(cls, stored: Mapping[str, Any], typed: Mapping[str, Any]) -> None:
        """Refuse settings from a saved file that would run code, unless the user typed them too."""

    def idle_settings(self) -> dict[str, str]:
        """The `env.*` keys that do nothing under the other settings, each with what it would need."""
        return {}

    def refuse_idle(self, keys: Iterable[str]) -> None:
        idle = self.idle_settings()
        for key in keys:
            if key in idle:
                raise UserError(f"env.{key} is set, but applies only to {idle[key]}.")

    def stored_settings(self) -> dict[str, Any]:
        """What a policy keeps of its problem. Its file is found again from any folder."""
        stored = self.settings.model_dump()
        return stored if self.data is None else stored | {"data": str(self.data.resolve())}

    def check_for_training(self) -> None:
        """Refuse data that no run could learn from and be judged on."""
        if not len(self.instances.tuning) or min(len(self.instances.validation), len(self.instances.test)) < 2:
            raise UserError(
                f"{self.data} is too small to train on: its later parts must give at least two instances each for "
                "validation and test. Train on generated instances, and use `allot evaluate` or `allot solve` on it."
            )

    def grid(self, rule: Rule) -> tuple[tuple[float, ...], ...]:
        """The parameters to try for a rule. A rule with a model is fitted here, to `instances.tuning`."""
        return rule.grid

    def formula(self, rule: str, parameters: Mapping[str, float]) -> str | None:
        """A tuned rule in words, where users could deploy it."""
        return None

    def instance_names(self, tickets: np.ndarray) -> list[str]:
        """What a report calls each instance."""
        return [f"instance {number}" for number in range(1, len(tickets) + 1)]

    def scoring_notes(self, tickets: np.ndarray) -> tuple[str, ...]:
        """What the user must know of scores on these instances, and not of a plan."""
        return ()

    def unbroken(self, tickets: np.ndarray) -> np.ndarray | None:
        """One ticket for the whole period, where the instances are windows cut from it."""
        return None

    def groups(self, tickets: np.ndarray) -> np.ndarray | None:
        """A label for each instance, if results should break down by `grouped_by`."""
        return None

    def optimum(self, tickets: np.ndarray) -> np.ndarray | None:
        """The best possible value of the metric on each instance, where it can be had."""
        return None

    def solve_exactly(self, kind: int, parameters: tuple[float, ...], tickets: np.ndarray, seconds: float) -> Solved:
        """Give an exact solver so many seconds for each instance, and a rule's plan to start from."""
        raise UserError(f"env={self.settings.name} has no exact solver to give time to. Leave out exact=.")

    def known_in_advance(self, tickets: np.ndarray) -> np.ndarray:
        """Which instances hide nothing at their start, so that search may play them ahead."""
        return np.full(len(tickets), self.fully_known)

    def play(self, act: Act, tickets: np.ndarray) -> np.ndarray:
        """The finished episodes of a policy, in the order of the tickets."""
        return self._in_chunks(partial(self.played, act), tickets)

    def played(self, act: Act, tickets: np.ndarray) -> Any:
        """One batch of episodes, which the policy has played to their end."""
        envs = self.episodes(tickets)
        if isinstance(act, Planner):
            assert isinstance(envs, SimulatedEpisodes)
            envs.follow_plans(act.plans(tickets))
            return envs
        while not envs.closing.all():
            envs.step(act(envs.observation, envs.first))
        envs.close()
        return envs

    def chunks(self, tickets: np.ndarray) -> list[np.ndarray]:
        """Indices of the tickets to play together."""
        return np.split(np.arange(len(tickets)), range(self.lanes, len(tickets), self.lanes))

    def _in_chunks(self, play: Callable[[np.ndarray], BatchEnv], tickets: np.ndarray) -> np.ndarray:
        chunks = self.chunks(tickets)
        episodes = np.concatenate([in_lane_order(play(tickets[chunk])) for chunk in chunks])
        return episodes[np.concatenate(chunks).argsort()]

    @property
    def planned(self) -> np.ndarray:
        """The tickets that `solve` plays."""
        return self.instances.everything

    def solve(self, act: Act) -> tuple[Plan, np.ndarray]:
        """The policy's plan for `env.data`, and the episodes behind it."""
        raise UserError(f"env={self.settings.name} has no plan to write. Use `allot evaluate` to score the policy.")

    def trace(self, act: Act) -> Plan:
        """What happens, step by step, when the policy's plan is followed."""
        raise UserError(f"env={self.settings.name} keeps no log of steps. Leave out `log=`.")


class SimulatedProblem(Problem):
    """A problem with a compiled simulator."""

    simulation: Simulation
    shortlists = True  # rules may then make legal moves that `observe` does not offer

    @property
    def spec(self) -> Spec:  # type: ignore[override]
        return self.simulation.spec

    def training_envs(self, size: int, seed: int, mix: Mix) -> SimulatedStream:
        return SimulatedStream(self.simulation, size, seed, mix)

    @abstractmethod
    def draw(self, figure: "FigureBase", state: Any) -> None:
        """The problem's own picture of one instance's state."""

    def image(self, envs: SimulatedEpisodes, lane: int) -> np.ndarray:
        from matplotlib.backends.backend_agg import FigureCanvasAgg
        from matplotlib.figure import Figure

        canvas = FigureCanvasAgg(Figure((8, 4), layout="constrained"))
        self.draw(canvas.figure, lane_of(envs.batch.states, lane))
        canvas.draw()
        return np.array(canvas.buffer_rgba())[:, :, :3]

    def episodes(self, tickets: np.ndarray) -> SimulatedEpisodes:
        return SimulatedEpisodes(self.simulation, tickets)

    def play_rule(self, kind: int, parameters: tuple[float, ...], tickets: np.ndarray) -> np.ndarray:
        return self._in_chunks(partial(self.ruled, kind, parameters), tickets)

    def ruled(self, kind: int, parameters: tuple[float, ...], tickets: np.ndarray) -> SimulatedEpisodes:
        """One batch of episodes, which a rule has played to their end."""
        envs = self.rule_episodes(tickets)
        envs.follow_rule(kind, np.array(parameters, np.float64))
        return envs

    def rule_episodes(self, tickets: np.ndarray) -> SimulatedEpisodes:
        """Where a policy's moves are coarsened for speed, rules still get the fine ones."""
        return self.episodes(tickets)


def in_lane_order(envs: BatchEnv) -> np.ndarray:
    episodes = envs.finished()
    return episodes[episodes["lane"].argsort()]
