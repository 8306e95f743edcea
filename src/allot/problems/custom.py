"""The base of a user's problem. It supplies what Allot's own problems each do in a way of their own."""

import re
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from numba.core.errors import NumbaError, UnsupportedBytecodeError

from allot.envs.interface import Spec
from allot.envs.simulated import SimulatedEpisodes, Simulation, any_tickets
from allot.envs.simulator import Simulator, lane_of
from allot.errors import UserError
from allot.problems.problem import Act, Plan, SimulatedProblem, in_lane_order
from allot.problems.splits import (
    TRAINING_SEEDS,
    ProblemSettings,
    file_instances,
    generated_instances,
    instances_of_all_levels,
    split_in_order,
)

MOST_PANELS = 4
KERNEL_RULES = (
    "A kernel is marked @kernel and calls only other kernels and `math`. It works on numbers, tuples and the arrays "
    "that it is given, and makes no array, list or string."
)


class CustomProblem(SimulatedProblem):
    """Set `Settings`, `simulator` and `rules`, and call `__init__` from your own. docs/extending.md has the rest."""

    Settings = ProblemSettings
    simulator: ClassVar[Simulator]
    metrics: ClassVar[tuple[str, ...]] = ()  # what `report` writes, in order
    plan_columns: ClassVar[tuple[str, ...]] = ()  # of the rows that `plan` gives
    reward_unit = 1.0  # a typical reward
    shortlists = False

    def __init__(self, settings: Any, spec: Spec, world: Any, blank: Any, rows: int = 0) -> None:
        """`blank` is a named tuple of one instance's arrays. `rows` counts the instances in `env.data`, if any."""
        self.settings = settings
        self._check_declarations(blank)
        keys = self._choose_instances(rows)
        allocate = partial(_lanes_like, blank)
        self.simulation = Simulation(self.simulator, world, allocate, spec, self.metrics, keys, self.reward_unit)
        self._compile()

    def _check_declarations(self, blank: Any) -> None:
        name = type(self).__name__
        if not isinstance(getattr(self, "simulator", None), Simulator):
            raise UserError(f"{name}.simulator must be a Simulator of its kernels.")
        if not self.rules or any(rule.kind < 0 for rule in self.rules):
            raise UserError(f"{name}.rules needs at least one Rule to judge policies by. Kinds count from 0.")
        if self.metric.name not in ("return", *self.metrics):
            raise UserError(f"{name}.metric is {self.metric.name}, which is neither return nor in {name}.metrics.")
        if not hasattr(blank, "_fields") or not all(isinstance(array, np.ndarray) for array in blank):
            raise UserError(f"The state of {name} must be a NamedTuple of arrays. Keep single numbers in a `record`.")

    def _choose_instances(self, rows: int) -> tuple[range, ...]:
        """Returns each level's training keys. A file's instances are one more level, and their keys are its rows."""
        settings = self.settings
        self.levels = tuple(getattr(settings, "levels", self.levels))
        level, data = getattr(settings, "level", None), getattr(settings, "data", None)
        keys = (TRAINING_SEEDS,) * len(self.levels)
        if data is not None:
            if not rows:
                raise UserError(f"env={settings.name} found no instance in {data}, or reads no files.")
            self.data, self.level, self.levels = Path(data).expanduser(), len(self.levels), (*self.levels, "data")
            parts = split_in_order(rows)
            self.instances = file_instances(self.level, settings, *parts, range(rows))
            return (*keys, parts[0])
        if level is None and len(self.levels) > 1:
            self.level, self.instances = None, instances_of_all_levels(len(self.levels), settings)
        else:
            self.level = 0 if level is None else self.levels.index(level)
            self.instances = generated_instances(self.level, settings)
        return keys

    def _compile(self) -> None:
        """An empty batch compiles every kernel and runs none, so a fault is told before any run exists."""
        refusal = f"Numba cannot compile env={self.settings.name}."
        try:
            envs = SimulatedEpisodes(self.simulation, any_tickets(0))
            envs.make_moves(envs.rule_moves(0, np.zeros(0)))
        except (NumbaError, UnsupportedBytecodeError) as error:
            raise UserError(f"{refusal} {_plainly(error)}") from None
        except KeyError as error:  # all that Numba says of a mistyped field
            raise UserError(f"{refusal} A kernel uses the field {error}, which its record does not have.") from None

    def plan(self, state: Any) -> Iterable[tuple[Any, ...]]:
        """The rows of `plan_columns` for an instance that has been played, which `allot solve` writes."""
        raise UserError(f"env={self.settings.name} writes no plan: {type(self).__name__} has no `plan`.")

    def solve(self, act: Act) -> tuple[Plan, np.ndarray]:
        """The picture is that of the first instance."""
        tickets, rows, episodes, first = self.instances.everything, [], [], None
        for chunk in self.chunks(tickets):
            envs = self.played(act, tickets[chunk])
            episodes.append(in_lane_order(envs))
            states = [lane_of(envs.batch.states, lane) for lane in range(len(chunk))]
            rows += [(key + 1, *row) for key, state in zip(chunk, states, strict=True) for row in self.plan(state)]
            first = first or states[0]
        return Plan(("instance", *self.plan_columns), rows, partial(self.draw, state=first)), np.concatenate(episodes)

    def draw(self, figure: Any, state: Any) -> None:
        """Unless a problem draws its own picture, the state's rows of numbers are shown as they ended."""
        arrays = {name: array for name, array in state._asdict().items() if array.ndim == 1 and not array.dtype.names}
        shown = list(arrays)[:MOST_PANELS]
        for place, name in enumerate(shown, 1):
            axes = figure.add_subplot(len(shown), 1, place, ylabel=name)
            axes.stairs(arrays[name].astype(float), fill=True)


def _lanes_like(blank: Any, tickets: np.ndarray) -> Any:
    return type(blank)(*(np.repeat(array[None], len(tickets), axis=0) for array in blank))


def _plainly(error: Exception) -> str:
    """Numba wraps the cause in an account of every call round it, and shows the innermost line first."""
    text = re.sub(r"\x1b\[[\d;]*m", "", str(error))
    places = re.finditer(r'File "(?P<file>[^"]+)", line (?P<line>\d+):\n(?:.*\n)*?(?P<code>.*)\n *\^', text)
    users = next((place for place in places if "allot/envs/" not in Path(place["file"]).as_posix()), None)
    before = text[: users.start() if users else None]
    innermost = re.split(r"Failed in nopython mode pipeline.*\n", before)[-1].strip()
    cause = re.split(r"\n\n|There are \d+ candidate|During:", innermost)[0]
    where = f"\n{users['file']}, line {users['line']}:\n    {users['code'].strip()}" if users else ""
    return f"{' '.join(cause.split())}{where}\n{KERNEL_RULES}"
