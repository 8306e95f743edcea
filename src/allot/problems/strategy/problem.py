"""The strategy game as a problem. Its levels are the three tasks."""

from typing import Any, Literal

import numpy as np

from allot.envs.interface import Spec
from allot.envs.simulator import Simulator
from allot.metric import Metric
from allot.problems.settings import ProblemSettings
from allot.problems.simulated import SimulatedProblem
from allot.problems.source import generated
from allot.problems.strategy import features, rules, simulator
from allot.problems.strategy.state import ACTIONS, TASK_NAMES, TASKS, State, World, allocate


class StrategySettings(ProblemSettings):
    level: Literal["easy_frontier_probe", "medium_alliance_shuffle", "hard_chaos_conclave"] | None
    without: list[Literal["gather", "defend", "scout", "attack", "adapt", "bluff"]]


class Strategy(SimulatedProblem):
    Settings = StrategySettings
    metrics = simulator.METRICS
    simulator = Simulator(simulator.reset, features.observe, simulator.step, simulator.report, rules.rule)
    can_randomise = True
    rules = rules.RULES
    reported = Metric("raids_won"), Metric("raids_suffered", higher_is_better=False)
    grouped_by = "task"
    lanes = 4096

    def __init__(self, settings: StrategySettings) -> None:
        world = World(TASKS, np.array([action not in settings.without for action in ACTIONS]))
        spec = Spec.named(features.CONTEXT, features.SLOTS, buckets=features.BUCKETS, actions=ACTIONS)
        super().__init__(settings, spec, world, allocate, source=generated(settings, TASK_NAMES, settings.level))

    def groups(self, tickets: np.ndarray) -> np.ndarray | None:
        return np.array(TASK_NAMES)[tickets["level"]] if self.source.level is None else None

    def draw(self, figure: Any, state: State) -> None:
        from allot.problems.strategy.picture import draw  # Matplotlib is slow to import

        draw(figure, state)
