"""A careful search on the reward model: stay at the best setting, and now and then probe one of its neighbours."""

from collections.abc import Callable
from typing import Any

import numpy as np

from allot.surrogate.grid import Positions
from allot.surrogate.model import ROW_STEPS, RewardModel

Filter = Callable[[np.ndarray], np.ndarray]  # [N, knobs] -> which of those settings may be taken
OPTIMISM = 1.5  # deviations that a neighbour is given in its favour, to be probed
CAUTION = 0.3  # and that it is docked, to become the best
PAYBACK_STEPS = 20  # within which a change must earn its cost
LEAST_COST = 0.2  # of the reward's spread, so that a service without noise is left in peace too
SETTLED_STEPS = 40  # without a probe
MOST_PRICE = 20  # of a probe, in changes


def anywhere(settings: np.ndarray) -> np.ndarray:
    return np.ones(len(settings), np.bool_)


class Climber:
    def __init__(self, model: RewardModel, change_cost: float | None = None) -> None:
        """Unless it is given, a change costs as much as the noise in one step's reward."""
        self.model, self._change_cost = model, change_cost
        self.best = model.grid.defaults
        self.probe: Positions | None = None
        self._frontier = self.best  # the latest probe
        self.fruitless = 0.0  # probes since the last gain
        self._probe_ends = 0  # at this step of the model
        self._forgone = 0.0  # the reward that the most hopeful neighbour might have added since the last probe
        self._surprises, self._decided_at, self._updates = model.surprises, 0, 0

    @property
    def change_cost(self) -> float:
        measured = max(self.model.noise, LEAST_COST * self.model.unit)
        return measured if self._change_cost is None else self._change_cost

    @property
    def is_calm(self) -> bool:
        """Whether it has tried all round the best setting in vain."""
        return self.fruitless > 2 * len(self.best) + 2

    @property
    def is_settled(self) -> bool:
        """Whether it rests at the best setting, with little or nothing left to try."""
        return not self.probe and (self.is_calm or self.model.steps > self._probe_ends + SETTLED_STEPS)

    def goal(self, positions: Positions, signals: np.ndarray, allowed: Filter = anywhere) -> Positions:
        """Where the knobs should go now, for the sake of reward and of learning."""
        model = self.model
        if model.surprises > self._surprises:
            self._surprises, self.fruitless = model.surprises, 0
        if self.probe and positions != self.probe:
            self._probe_ends = model.steps + 1 + self._probe_steps()
        is_due = model.steps >= self._probe_ends if self.probe else model.updates > self._updates
        is_due |= model.has_load_jumped(signals) and model.steps > self._decided_at
        if model.is_fitted and is_due:
            before, self.best = self.best, self.choice(self.best, signals, allowed)
            if self.probe:
                self.fruitless = self.fruitless / 2 if self.best != before else self.fruitless + 1
            self._choose_probe(signals, allowed)
            self._decided_at, self._updates = model.steps, model.updates
        return self.probe or self.best

    def choice(
        self, start: Positions, signals: np.ndarray, allowed: Filter = anywhere, change_cost: float | None = None
    ) -> Positions:
        """The setting to hold under these signals: `start`, unless another is likely to repay the changes."""
        model = self.model
        if not model.is_fitted:
            return start
        visited = dict.fromkeys(map(tuple, model.rows.settings[::-1].round().astype(int).tolist()))
        settings = np.vstack([start, model.grid.defaults, *visited, model.grid.neighbours(start)])
        gains, deviations = model.compare(settings, signals)
        changes = np.abs(model.grid.cells(settings) - model.grid.cells(start)).sum(1)
        cost = self.change_cost if change_cost is None else change_cost
        merits = gains - CAUTION * deviations * np.sqrt(changes) - changes * cost / PAYBACK_STEPS
        merits[~allowed(settings)] = -np.inf
        return tuple(settings[merits.argmax()].tolist())

    def return_to(self, positions: Positions) -> None:
        self.best, self.probe, self._forgone = positions, None, 0.0
        self._frontier = positions

    def _choose_probe(self, signals: np.ndarray, allowed: Filter) -> None:
        """A probe is due once the gain that it may have missed pays its price, which rises while probes fail."""
        model = self.model
        self._frontier = self.probe or self._frontier
        # On a plateau no neighbour is better or worse, so the search goes on from the latest probe.
        centres = [self.best, self._frontier] if self.fruitless > len(self.best) else [self.best]
        settings = np.vstack([self.best, *map(model.grid.neighbours, centres)])
        gains, deviations = model.compare(settings, signals)
        hopes = np.where(allowed(settings), gains + OPTIMISM * deviations, 0)
        changes = np.abs(model.grid.cells(settings) - model.grid.cells(self.best)).sum(1)
        hopes /= np.sqrt(np.maximum(changes, 1))
        self._forgone += hopes.max() * (model.steps - self._decided_at)
        price = self.change_cost * min(self.fruitless / len(self.best), MOST_PRICE)
        self.probe = None
        if hopes.max() > 0 and self._forgone >= price:
            self.probe, self._forgone = tuple(settings[hopes.argmax()].tolist()), 0.0
            self._probe_ends = model.steps + self._probe_steps()

    def _probe_steps(self) -> int:
        wait = self.model.settling
        return wait + ROW_STEPS * (2 if self.is_calm or wait > ROW_STEPS else 1)

    def state_dict(self) -> dict[str, Any]:
        return {"model": self.model.state_dict(), "best": self.best, "fruitless": self.fruitless}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.model.load_state_dict(state["model"])
        self.best, self.fruitless, self._surprises = state["best"], state["fruitless"], self.model.surprises
