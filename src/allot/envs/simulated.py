"""Batches of a compiled simulator: an endless stream for training, or given instances played once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from allot import compiling
from allot.envs.interface import EPISODE_ORIGIN, TICKET, Episodes, Mix, Outcome, Spec, Stream
from allot.envs.simulator import LANE, NO_RULE, Batch, Simulator, lane_of, loops_for
from allot.runs.tensor_files import restore, snapshot

NO_PARAMETERS = np.zeros(0)


@dataclass(frozen=True)
class Simulation:
    """A simulator together with everything needed to run it."""

    simulator: Simulator
    world: Any
    allocate: Callable[[np.ndarray], Any]  # zeroed states, one lane for each ticket and large enough for it
    spec: Spec
    metrics: tuple[str, ...]
    training_keys: tuple[range, ...]  # for each level
    reward_unit: float = 1.0  # a typical reward; agents see rewards in this unit
    compiled: bool = True  # as plain Python it is slow, but every index is checked
    state_version: int = 1  # a checkpoint with arrays of another layout goes on with new episodes

    @cached_property
    def key_bounds(self) -> np.ndarray:
        return np.array([(keys.start, keys.stop) for keys in self.training_keys])


class SimulatedEpisodes(Episodes):
    def __init__(self, simulation: Simulation, tickets: np.ndarray, states: Any = None) -> None:
        size = len(tickets)
        super().__init__(simulation.spec, size, simulation.metrics)
        self.simulation = simulation
        self._loops = loops_for(simulation.simulator, simulation.compiled)
        self.batch = Batch(
            simulation.allocate(tickets) if states is None else states,
            tickets.copy(),
            np.zeros((size, 2), np.uint64),
            np.zeros(size, LANE),
            np.zeros((size, len(simulation.metrics))),
            np.zeros((size, self.spec.slots), np.int64),
        )
        self._lanes = np.arange(size)
        self.restart(self._lanes, tickets)
        self.look()

    def step(self, actions: np.ndarray) -> Outcome:
        outcome = self.make_moves(self.moves_of(actions))
        self.look()
        return outcome

    def moves_of(self, slots: np.ndarray) -> np.ndarray:
        return self.batch.moves[self._lanes, slots]

    def make_moves(self, moves: np.ndarray) -> Outcome:
        """Step by the problem's own moves, without observing."""
        return self._advance(moves, NO_RULE, NO_PARAMETERS)

    def follow_rule(self, kind: int, parameters: Sequence[float]) -> None:
        self._advance(self._lanes, kind, np.array(parameters, np.float64))

    def follow_plans(self, plans: np.ndarray) -> None:
        """Make the moves [T, B]."""
        for moves in plans:
            self.make_moves(np.ascontiguousarray(moves))

    def _advance(self, moves: np.ndarray, kind: int, parameters: np.ndarray) -> Outcome:
        self._loops.advance(self.batch, self.simulation.world, moves, kind, parameters)
        lanes = self.batch.lanes
        ended = lanes["over"] & ~self.closing
        terminated = lanes["cut"] & ~self.closing
        self.first[:] = False
        if ended.any():
            self._end(ended.nonzero()[0])
        return Outcome(lanes["reward"], lanes["shaped_reward"] / self.simulation.reward_unit, terminated)

    def rule_moves(self, kind: int, parameters: np.ndarray) -> np.ndarray:
        moves = np.zeros(self.size, np.int64)
        self._loops.consult(self.batch, self.simulation.world, kind, parameters, moves)
        return moves

    def state_of(self, lane: int) -> Any:
        return lane_of(self.batch.states, lane)

    def look(self) -> None:
        self._loops.look(self.batch, self.simulation.world, *self.observation)

    def restart(self, lanes: np.ndarray, tickets: np.ndarray) -> None:
        self._loops.restart(self.batch, self.simulation.world, lanes, tickets)
        self._running["phase"][lanes] = self.mix.phase
        self.first[lanes] = True
        self.closing[lanes] = False

    def _end(self, lanes: np.ndarray) -> None:
        episodes, ended = self._running.take(lanes), self.batch.lanes.take(lanes)
        episodes["level"] = self.batch.tickets["level"][lanes]
        episodes["steps"], episodes["return"], episodes["score"] = ended["steps"], ended["total"], ended["score"]
        for name, column in zip(self.simulation.metrics, self.batch.metrics[lanes].T, strict=True):
            episodes[name] = column
        self._finished.append(episodes)
        self.closing[lanes] = True


class SimulatedStream(SimulatedEpisodes, Stream):
    """A lane whose episode ends starts a new training instance at once, drawn as `mix` asks."""

    def __init__(self, simulation: Simulation, size: int, seed: int, mix: Mix) -> None:
        self._rng = np.random.default_rng([seed, 0])
        # Any lane may meet any level, so room is made for tickets that name no particular instance.
        states = simulation.allocate(any_tickets(size))
        super().__init__(simulation, draw_tickets(simulation, mix, size, self._rng), states)
        self.mix, self._in_rounds = mix, False
        self._running["phase"] = mix.phase

    def _end(self, lanes: np.ndarray) -> None:
        super()._end(lanes)
        if not self._in_rounds:
            self.restart(lanes, draw_tickets(self.simulation, self.mix, len(lanes), self._rng))

    def start_round(self, samples: int) -> bool:
        self._in_rounds = True
        self.restart(
            self._lanes, draw_tickets(self.simulation, self.mix, self.size // samples, self._rng).repeat(samples)
        )
        self.look()
        return True

    def _arrays(self) -> list[np.ndarray]:
        return [*self.batch.states, *self.batch[1:], *self.observation, self.first, self._running]

    def state_dict(self) -> dict[str, Any]:
        version = self.simulation.state_version
        return {"arrays": snapshot(self._arrays()), "rng": self._rng.bit_generator.state, "version": version}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._rng.bit_generator.state = state["rng"]
        if state.get("version", 1) != self.simulation.state_version:
            return
        # The problem may have gained metrics since. They are written when an episode ends, so none is lost.
        *pairs, (_, running) = zip(self._arrays(), state["arrays"], strict=True)
        restore(*zip(*(pair for pair in pairs if pair[0] is not self.batch.metrics), strict=True))
        self._running["phase"] = running.numpy().view(np.int64).reshape(self.size, -1)[:, EPISODE_ORIGIN.index("phase")]


ANY_LEVEL = -1


def any_tickets(count: int) -> np.ndarray:
    return tickets_for(range(count), ANY_LEVEL)


def tickets_for(keys: range | np.ndarray, level: int | np.ndarray) -> np.ndarray:
    tickets = np.zeros(len(keys), TICKET)
    tickets["key"], tickets["level"] = keys, level
    return tickets


def draw_tickets(simulation: Simulation, mix: Mix, count: int, rng: np.random.Generator) -> np.ndarray:
    tickets = np.zeros(count, TICKET)
    _fill_tickets(
        tickets,
        np.array(mix.level_weights, float),
        float(mix.randomised),
        simulation.key_bounds,
        rng.random((count, 3)),
    )
    return tickets


@compiling.compiled()
def _fill_tickets(
    tickets: np.ndarray, weights: np.ndarray, randomised: float, key_bounds: np.ndarray, draws: np.ndarray
) -> None:
    shares = weights.cumsum()
    for index, ticket in enumerate(tickets):
        ticket.level = (shares <= draws[index, 0] * shares[-1]).sum()
        start, stop = key_bounds[ticket.level]
        ticket.key = start + int(draws[index, 1] * (stop - start))
        ticket.randomised = draws[index, 2] < randomised
        if stop - start < 2**32:  # so few that each is met often, and should not bring the same luck every time
            ticket.salt = int(draws[index, 2] * 2**40)
