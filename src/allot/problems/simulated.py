"""A problem with a compiled simulator. Allot's own problems and users' problems both build on it."""

from __future__ import annotations  # or inspect.signature would fail on names that only type checkers import

import re
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from allot.data.seen import DataFile, Identity
from allot.envs.interface import Mix, Spec
from allot.envs.simulated import SimulatedEpisodes, SimulatedStream, Simulation
from allot.envs.simulator import Simulator
from allot.errors import UserError
from allot.problems.problem import Problem, Rule
from allot.problems.source import Source, from_instances, generated

if TYPE_CHECKING:
    from matplotlib.figure import FigureBase

MOST_PANELS = 4


class SimulatedProblem(Problem):
    """Set `Settings`, `simulator` and `rules`, and call `__init__` from your own. docs/extending.md has the rest."""

    simulator: Simulator
    metrics: tuple[str, ...] = ()  # what `report` writes, in order
    reward_unit = 1.0  # a typical reward; agents see rewards in this unit
    shortlists = False  # whether rules may make moves that `observe` does not offer
    fully_known = False  # whether a real planner would know all of an instance at its start

    def __init__(
        self, settings: Any, spec: Spec, world: Any, blank: Any, rows: int = 0, source: Source | None = None
    ) -> None:
        """`blank` is a named tuple of one instance's arrays, or a function from tickets to a batch of them.

        `rows` counts the instances in `env.data`, if any. A `source` stands in for it, as for the windows of a log.
        """
        self._check_declarations(blank)
        self.settings, self.spec = settings, spec
        self.source = source or _source_of(settings, rows)
        allocate: Callable[[np.ndarray], Any] = blank if callable(blank) else partial(_lanes_like, blank)
        self.simulation = Simulation(
            self.simulator, world, allocate, spec, self.metrics, self.source.training_keys, self.reward_unit
        )

    def _check_declarations(self, blank: Any) -> None:
        name = type(self).__name__
        if not isinstance(getattr(self, "simulator", None), Simulator):
            raise UserError(f"{name}.simulator must be a Simulator of its kernels.")
        _check_rules(self.rules, name)
        if self.metric.name not in ("return", *self.metrics):
            raise UserError(f"{name}.metric is {self.metric.name}, which is neither return nor in {name}.metrics.")
        is_state = hasattr(blank, "_fields") and all(isinstance(array, np.ndarray) for array in blank)
        if not is_state and not callable(blank):
            raise UserError(f"The state of {name} must be a NamedTuple of arrays. Keep single numbers in a `record`.")

    def training_envs(self, size: int, seed: int, mix: Mix) -> SimulatedStream:
        return SimulatedStream(self.simulation, size, seed, mix)

    def episodes(self, tickets: np.ndarray, for_rule: bool = False) -> SimulatedEpisodes:
        return SimulatedEpisodes(self.simulation, tickets)

    def draw(self, figure: FigureBase, state: Any) -> None:
        """Unless a problem draws its own picture, the state's rows of numbers are shown as they ended."""
        arrays = {name: array for name, array in state._asdict().items() if array.ndim == 1 and not array.dtype.names}
        shown = list(arrays)[:MOST_PANELS]
        for place, name in enumerate(shown, 1):
            axes = figure.add_subplot(len(shown), 1, place, ylabel=name)
            axes.stairs(arrays[name].astype(float), fill=True)


def _check_rules(rules: Any, problem: str) -> None:
    if not isinstance(rules, tuple | list) or not all(isinstance(rule, Rule) for rule in rules):
        raise UserError(f"{problem}.rules must be a tuple of Rules. A single one needs a comma: (Rule(...),).")
    if not rules or any(rule.kind < 0 for rule in rules):
        raise UserError(f"{problem}.rules needs at least one Rule to judge policies by. Kinds count from 0.")
    if len({"policy", *(rule.name for rule in rules)}) <= len(rules):
        raise UserError(f"Each of {problem}.rules needs a name of its own, and none may be called policy.")
    for rule in rules:
        are_pairs = all(np.shape(pair) == (2,) and pair[0] < pair[1] for pair in rule.bounds)
        if rule.bounds and not (are_pairs and len(rule.bounds) == len(rule.parameter_names)):
            raise UserError(f"The rule {rule.name} needs a (lowest, highest) pair for each of its parameter_names.")
        has_grid = not (rule.axes or rule.fit or rule.bounds)
        if has_grid and any(np.size(row) != len(rule.parameter_names) for row in rule.grid):
            raise UserError(
                f"The rule {rule.name} needs a name for each parameter in its rows, "
                f'as in Rule("{rule.name}", {rule.kind}, [(0.3,), (0.6,)], ("threshold",)).'
            )


def _source_of(settings: Any, rows: int) -> Source:
    levels = tuple(getattr(settings, "levels", ["default"]))
    if (data := getattr(settings, "data", None)) is None:
        return generated(settings, levels, getattr(settings, "level", None))
    if not rows:
        raise UserError(f"env={settings.name} found no instance in {data}, or reads no files.")
    file = DataFile.at(data)
    return from_instances(settings, levels, file, _identity_of_rows(file, int(rows)))


def _identity_of_rows(file: DataFile, rows: int) -> Identity:
    """Where the file has a line for each instance, perhaps below a header, its words identify it. Else its place."""
    words = (re.findall(rb"[\w.+-]+", line) for line in file.path.read_bytes().splitlines())
    lines = [b" ".join(line) for line in words if line]
    if len(lines) in (rows, rows + 1):
        return Identity.of_contents(lines[-rows:])
    return Identity.of_contents(f"{file.digest.sha256} {row}".encode() for row in range(rows))


def _lanes_like(blank: Any, tickets: np.ndarray) -> Any:
    return type(blank)(*(np.repeat(array[None], len(tickets), axis=0) for array in blank))
