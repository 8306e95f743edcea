"""Online bin packing: each item goes into a bin before the next one is seen. Use as few bins as possible."""

from collections import namedtuple

import numpy as np
from pydantic import PositiveInt, conlist

from allot import extend as ax

RUN = ax.record(items="i8", placed="i8", bins="i8")
State = namedtuple("State", "run sizes bin_of room having")  # room[bin] is free; having[room] counts such bins
World = namedtuple("World", "capacity catalogue lengths file fillable takes")
FIRST_FIT, BEST_FIT, CAREFUL_FIT = range(3)  # the last also avoids leaving room that no items can fill


@ax.kernel
def reset(state, world, ticket, rng):
    from_file = ticket.level == len(world.lengths)  # the key is then a line of the file
    state.run.items = world.file.shape[1] if from_file else world.lengths[ticket.level]
    state.run.placed = state.run.bins = state.having[:] = 0
    for item in range(state.run.items):
        drawn = world.catalogue[ax.integer(rng, 0, len(world.catalogue) - 1)]
        state.sizes[item], state.room[item] = world.file[ticket.key, item] if from_file else drawn, world.capacity


@ax.kernel
def observe(state, world, context, candidates, moves):
    run, full, size = state.run, world.capacity, state.sizes[state.run.placed]
    ax.write(context, (size / full, 10 / (10 + run.items - run.placed), usable_room(state, world) / 5))
    for move, room in enumerate(state.room[: run.bins + 1]):  # the last is a new bin
        if room >= size and moves[room] == ax.ILLEGAL:  # bins with the same room are one candidate
            moves[room], left = move, room - size
            spoilt = 10 * (world.fillable[room] - size - world.fillable[left]) / full
            takes, rarity = world.takes, (1 / (1 + state.having[room]), 1 / (1 + state.having[left]))
            ax.write(candidates[room], (room == full, left / full, spoilt, takes[room], takes[left], *rarity))


@ax.kernel
def step(state, world, move, rng):
    run, size, is_new = state.run, state.sizes[state.run.placed], move == state.run.bins
    state.having[state.room[move]] -= not is_new
    state.room[move] -= size
    state.having[state.room[move]] += state.room[move] > 0
    state.bin_of[run.placed], run.placed, run.bins = move, run.placed + 1, run.bins + is_new
    return size / world.capacity - is_new, run.placed == run.items  # the return is minus the room left empty


@ax.kernel
def usable_room(state, world):  # in bins; as a potential, it tells the agent at once when a move wastes room
    total, demand = 0.0, 3 * (state.run.items - state.run.placed) ** 0.5
    for room, bins in enumerate(state.having):
        total += bins * world.fillable[room] / world.capacity
    return total * demand / (total + demand)  # room is worth less the more there is, and the fewer items are left


@ax.kernel
def report(state, world, metrics):
    ax.write(metrics, (state.run.bins,))
    return 1 - state.room[: state.run.bins].sum() / (state.run.bins * world.capacity)


@ax.kernel
def rule(state, world, kind, parameters, rng):
    size, chosen, least = state.sizes[state.run.placed], 0, np.inf
    for move, room in enumerate(state.room[: state.run.bins + 1]):
        if room >= size:
            cost = move if kind == FIRST_FIT else room
            cost += parameters[0] * (world.fillable[room] - world.fillable[room - size]) if kind == CAREFUL_FIT else 0
            chosen, least = (move, cost) if cost < least else (chosen, least)
    return chosen


class BinPacking(ax.CustomProblem):
    class Settings(ax.LevelledSettings):
        capacity: PositiveInt
        catalogue: conlist(PositiveInt, min_length=1)

    simulator = ax.Simulator(reset, observe, step, report, rule, potential=usable_room)
    careful_fit = ax.Rule("careful_fit", CAREFUL_FIT, [(weight,) for weight in range(1, 41)], ("weight",))
    rules = (ax.Rule("first_fit", FIRST_FIT), ax.Rule("best_fit", BEST_FIT), careful_fit)
    metrics, metric, reward_unit = ("bins",), ax.Metric("bins", higher_is_better=False), 0.05
    plan_columns = ("item", "size", "bin")

    def __init__(self, settings):
        full, sizes, file = settings.capacity, np.array(settings.catalogue), ax.read_numbers(settings.data, int)
        if not all(1 <= size <= full for size in (*sizes, *file.flat)):
            raise ax.UserError(f"The sizes in env.catalogue and env.data must be from 1 to env.capacity, {full}.")
        # For each room: the most that items can fill of it, and the share of items that lead to that.
        fillable, takes = np.zeros(full + 1), np.zeros(full + 1)
        for room in range(sizes.min(), full + 1):
            fills = np.where(sizes <= room, sizes + fillable[room - sizes], 0)
            fillable[room], takes[room] = fills.max(), np.mean(fills == fills.max())
        world = World(full, sizes, np.array(list(settings.levels.values())), file, fillable, takes)
        blank = State(np.zeros((), RUN), *np.zeros((3, max(*world.lengths, file.shape[1])), int), np.zeros(full + 1))
        super().__init__(settings, ax.Spec(context=3, slots=full + 1, features=7), world, blank, rows=len(file))

    def plan(self, state):
        return [(item + 1, state.sizes[item], state.bin_of[item] + 1) for item in range(state.run.items)]
