"""Episodes in which the online tuner's default learner can play as a rule."""

from collections.abc import Sequence

import numpy as np

from allot.envs.knobs import HOLD, slot_between
from allot.envs.simulated import SimulatedEpisodes, Simulation
from allot.problems.autotune.rules import TUNER
from allot.surrogate.climber import Climber
from allot.surrogate.grid import Grid, steps_towards
from allot.surrogate.model import RewardModel


class TunedEpisodes(SimulatedEpisodes):
    """The learner begins each episode knowing nothing, and sees only the signals and rewards, as in a live service."""

    def __init__(self, simulation: Simulation, tickets: np.ndarray) -> None:
        super().__init__(simulation, tickets)
        self._climbers: dict[int, Climber] = {}  # by lane
        self._signals_before = self.batch.states.signals.copy()

    def follow_rule(self, kind: int, parameters: Sequence[float]) -> None:
        if kind != TUNER:
            super().follow_rule(kind, parameters)
        while not self.closing.all():
            self.make_moves(self.rule_moves(kind, np.array(parameters)))

    def rule_moves(self, kind: int, parameters: np.ndarray) -> np.ndarray:
        if kind != TUNER:
            return super().rule_moves(kind, parameters)
        signals = self.batch.states.signals.copy()
        moves = [HOLD if self.closing[lane] else self._move(lane, signals[lane]) for lane in range(self.size)]
        self._signals_before = signals
        return np.array(moves)

    def _move(self, lane: int, signals: np.ndarray) -> int:
        world, positions = self.simulation.world, tuple(self.batch.states.positions[lane].tolist())
        if self.first[lane] or lane not in self._climbers:
            self._climbers[lane] = Climber(RewardModel(Grid(world.sizes, positions), len(signals)))
            return HOLD
        climber, reward = self._climbers[lane], float(self.batch.lanes["reward"][lane])
        climber.model.observe(self._signals_before[lane], positions, reward, signals)
        steps = steps_towards(climber.goal(positions, climber.model.signals.smoothed), positions)
        return slot_between(positions, steps[0]) if steps else HOLD
