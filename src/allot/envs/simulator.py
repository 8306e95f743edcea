"""A simulator for one instance, and the compiled loops that run it over a batch."""

import hashlib
import inspect
import operator
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numba import config, types
from numba.extending import lower_builtin, type_callable

from allot import compiling, plugins
from allot.envs.kernels import ILLEGAL, OPTIONS, Rng, kernel, record

NO_RULE = -1
LANE = record(reward="f8", shaped_reward="f8", total="f8", potential="f8", steps="i8", score="f8", over="?", cut="?")


@kernel
def nothing(state: Any, world: Any) -> float:
    return 0.0


@kernel
def one_stage(state: Any) -> int:
    return 0


class Simulator(NamedTuple):
    """Kernels over one instance. `state` is a named tuple of its arrays; `world` is shared and read-only.

    A move is the problem's own number, from 0 up, for something it can do. Policies choose among the moves that
    `observe` offers; rules may choose any.
    """

    reset: Callable[..., None]  # (state, world, ticket, rng)
    observe: Callable[..., None]  # (state, world, context, candidates, moves): sets moves[slot] for each legal slot
    step: Callable[..., tuple[float, bool]]  # (state, world, move, rng) -> reward, whether the episode is over
    report: Callable[..., float]  # (state, world, metrics) -> score from 0 to 1
    rule: Callable[..., int]  # (state, world, kind, parameters, rng) -> move
    potential: Callable[..., float] = nothing  # (state, world) -> reward already certain; shapes learning only
    stage: Callable[..., int] = one_stage  # (state) -> a number; when it changes, returns end but memory goes on
    luck: Callable[..., float] = nothing  # (state, world) -> a control variate: reward that no action could change


class Batch(NamedTuple):
    """Every array of B instances. The first axis is the lane."""

    states: Any
    tickets: np.ndarray
    rngs: np.ndarray  # [B, 2]: one generator for the world, one for a rule
    lanes: np.ndarray  # LANE
    metrics: np.ndarray
    moves: np.ndarray  # [B, K]


class Loops(NamedTuple):
    restart: Callable[..., None]
    look: Callable[..., None]
    advance: Callable[..., None]
    consult: Callable[..., None]


def lane_of(states: Any, lane: int) -> Any:
    """One instance's view of a batch of states."""
    return type(states)(*(array[lane] for array in states))


# `lane_of` for compiled code, where an ordinary function cannot return a tuple that holds a record.
def _lookups(typing: Any, states: Any, lane: Any) -> list[Any]:
    return [typing.resolve_function_type(operator.getitem, (array, lane), {}) for array in states]


@type_callable(lane_of)
def _type_of_lane(typing: Any) -> Any:
    return lambda states, lane: types.NamedTuple(
        [lookup.return_type for lookup in _lookups(typing, states, lane)], states.instance_class
    )


@lower_builtin(lane_of, types.BaseNamedTuple, types.Integer)
def _build_lane(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    rows = [
        context.get_function(operator.getitem, lookup)(builder, (builder.extract_value(arguments[0], i), arguments[1]))
        for i, lookup in enumerate(_lookups(context.typing_context, *signature.args))
    ]
    return context.make_tuple(builder, signature.return_type, rows)


@kernel
def _seed(rng: Rng, key: int, stream: int) -> None:
    # A generator's stride is far from these small steps, so neighbouring keys give unrelated draws.
    rng[0] = (key << 1) + stream


@cache
def loops_for(simulator: Simulator, compiled: bool = True) -> Loops:
    """Batch loops round the simulator's kernels, compiled at first use and kept on disk."""
    reset, observe, step, report, rule, potential, stage, luck = simulator

    def restart(batch: Batch, world: Any, chosen: np.ndarray, tickets: np.ndarray) -> None:
        for order, index in enumerate(chosen):
            batch.tickets[index] = tickets[order]
            state, lane, ticket = lane_of(batch.states, index), batch.lanes[index], batch.tickets[index]
            _seed(batch.rngs[index, :1], ticket.key + ticket.salt, 0)
            _seed(batch.rngs[index, 1:], ticket.key + ticket.salt, 1)
            reset(state, world, ticket, batch.rngs[index, :1])
            lane.total, lane.steps, lane.over = 0.0, 0, False
            lane.potential = potential(state, world)

    def look(batch: Batch, world: Any, context: np.ndarray, candidates: np.ndarray, mask: np.ndarray) -> None:
        for index in range(len(batch.lanes)):
            moves = batch.moves[index]
            for slot in range(len(moves)):
                moves[slot] = ILLEGAL
            if batch.lanes[index].over:
                moves[0] = 0
            else:
                observe(lane_of(batch.states, index), world, context[index], candidates[index], moves)
            for slot in range(len(moves)):
                mask[index, slot] = moves[slot] != ILLEGAL

    def advance(batch: Batch, world: Any, moves: np.ndarray, kind: int, parameters: np.ndarray) -> None:
        """Make one move in each lane or, given the kind of a rule, all of that rule's moves to the end."""
        for index in range(len(batch.lanes)):
            state, lane = lane_of(batch.states, index), batch.lanes[index]
            lane.reward = lane.shaped_reward = 0.0
            while not lane.over:
                move = moves[index] if kind == NO_RULE else rule(state, world, kind, parameters, batch.rngs[index, 1:])
                stage_before = stage(state)
                lane.reward, lane.over = step(state, world, move, batch.rngs[index, :1])
                ahead = 0.0 if lane.over else potential(state, world)
                lane.cut = lane.over or stage(state) != stage_before
                lane.shaped_reward = lane.reward + (0.0 if lane.cut else ahead) - lane.potential - luck(state, world)
                lane.potential = ahead
                lane.total += lane.reward
                lane.steps += 1
                if lane.over:
                    lane.score = report(state, world, batch.metrics[index])
                if kind == NO_RULE:
                    break

    def consult(batch: Batch, world: Any, kind: int, parameters: np.ndarray, moves: np.ndarray) -> None:
        for index in range(len(batch.lanes)):
            if not batch.lanes[index].over:
                moves[index] = rule(lane_of(batch.states, index), world, kind, parameters, batch.rngs[index, 1:])

    loops: list[Any] = [restart, look, advance, consult]
    if not compiled or config.DISABLE_JIT:  # the generator's arithmetic wraps round on purpose
        return Loops(*map(np.errstate(over="ignore"), loops))
    # Numba watches only this file for changes, so the kernels' source goes into the name it caches under.
    digest = _source_digest(simulator)
    for loop in loops:
        loop.__qualname__ = f"{loop.__name__}_{digest}"
    return Loops(*(compiling.compiled(nogil=True, **OPTIONS)(loop) for loop in loops))


def _source_digest(simulator: Simulator) -> str:
    folders = {Path(inspect.getfile(function)).parent for function in (*simulator, kernel)}
    digest = hashlib.sha256(" ".join(f"{part.__module__}.{part.__qualname__}" for part in simulator).encode())
    sources = {source for folder in folders for source in folder.glob("*.py")}
    if not all(part.__module__.startswith("allot.") for part in simulator):
        sources |= plugins.imported_sources()  # a user's kernels may call others in any folder of a plugin
    for source in sorted(sources):
        digest.update(source.read_bytes())
    return digest.hexdigest()[:16]
