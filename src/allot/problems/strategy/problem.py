"""The strategy game as a problem. Its levels are the three tasks."""

from typing import Any, Literal

import numpy as np

from allot.envs.interface import Spec
from allot.envs.simulated import Simulation
from allot.envs.simulator import Simulator
from allot.problems.problem import Metric, Rule, SimulatedProblem
from allot.problems.splits import TRAINING_SEEDS, ProblemSettings, generated_instances, instances_of_all_levels
from allot.problems.strategy import features, rules, simulator
from allot.problems.strategy.state import ACTIONS, TASK_NAMES, TASKS, State, World, allocate

SIMULATOR = Simulator(simulator.reset, features.observe, simulator.step, simulator.report, rules.rule)


class StrategySettings(ProblemSettings):
    level: Literal["easy_frontier_probe", "medium_alliance_shuffle", "hard_chaos_conclave"] | None
    without: list[Literal["gather", "defend", "scout", "attack", "adapt", "bluff"]]


class Strategy(SimulatedProblem):
    Settings = StrategySettings
    levels = TASK_NAMES
    can_randomise = True
    rules = rules.RULES
    reported = Metric("raids_won"), Metric("raids_suffered", higher_is_better=False)
    grouped_by = "task"
    lanes = 4096

    def __init__(self, settings: StrategySettings) -> None:
        self.settings = settings
        self.level = None if settings.level is None else TASK_NAMES.index(settings.level)
        if self.level is None:
            self.instances = instances_of_all_levels(len(TASKS), settings)
        else:
            self.instances = generated_instances(self.level, settings)
        world = World(TASKS, np.array([action not in settings.without for action in ACTIONS]))
        spec = Spec(features.CONTEXT, features.SLOTS, buckets=features.BUCKETS, actions=ACTIONS)
        self.simulation = Simulation(
            SIMULATOR, world, allocate, spec, simulator.METRICS, (TRAINING_SEEDS,) * len(TASKS)
        )

    def grid(self, rule: Rule) -> tuple[tuple[float, ...], ...]:
        if rule.kind != rules.FIXED:
            return rule.grid
        played = [
            self.play_rule(rule.kind, (action,) * len(TASKS), self.instances.tuning) for action in range(len(ACTIONS))
        ]
        totals = [np.bincount(episodes["level"], episodes["return"], len(TASKS)) for episodes in played]
        return (tuple(np.argmax(totals, axis=0).tolist()),)

    def groups(self, tickets: np.ndarray) -> np.ndarray | None:
        return np.array(TASK_NAMES)[tickets["level"]] if self.level is None else None

    def draw(self, figure: Any, state: State) -> None:
        from allot.problems.strategy.picture import draw  # Matplotlib is slow to import

        draw(figure, state)
