"""The rules a practitioner would use. They probe die by die, and may choose any die of the wafer."""

import math
from collections.abc import Callable, Iterable
from itertools import product

import numpy as np

from allot.envs.kernels import Record, Rng, kernel, uniform, write
from allot.envs.simulated import SimulatedEpisodes
from allot.problems.inspection.layout import NO_TILE, belief, best_tile, fail_rate, scatter, set_key, surroundings
from allot.problems.inspection.state import PRIOR, SECTORS, STOP, State, World
from allot.problems.problem import Parameters, PlayOnTraining, Rule

RANDOM, RASTER, EDGE_FIRST, BELIEF, LOGISTIC = range(5)

# A rule probes `least` of the dies, then stops once its best die's chance is under `threshold` × the break-even chance.
STOPPING = ("least", "threshold")
DIE_INPUTS = ("near_fails", "near_passes", "wide_rate", "lot_rate", "exposure", "rim", "radius", "centre")
REGION_INPUTS = ("region_rate", "band_rate", "wafer_rate", "on_edge", "constant")
LEAST, THRESHOLD, WEIGHTS = range(3)
INPUTS = len(DIE_INPUTS) + len(REGION_INPUTS)
FIRST_REGION_INPUT = len(DIE_INPUTS)
NEVER_STOP = (1.0, 0.0)
SAMPLED_PROBES = 600  # of each training episode, for the logistic model


def rules_for(may_stop: bool, training_episodes: Callable[[], Iterable[SimulatedEpisodes]]) -> tuple[Rule, ...]:
    blind = tuple((least, 1.0) for least in (0.0, 0.05, 0.15)) if may_stop else (NEVER_STOP,)
    informed = tuple(product((0.01, 0.03, 0.08), (0.7, 1.0))) if may_stop else (NEVER_STOP,)
    bonuses = (0.0, 0.15) if may_stop else (0.0, 0.3, 0.6, 1.2, 2.4)

    def with_fitted_weights(_: PlayOnTraining) -> list[Parameters]:
        weights = fit_logistic(training_episodes)
        return [(*row, *weights) for row in informed]

    return (
        Rule("random", RANDOM, blind, STOPPING),
        Rule("raster", RASTER, blind, STOPPING),
        Rule("edge_first", EDGE_FIRST, blind, STOPPING),
        Rule(
            "belief", BELIEF, tuple((*row, bonus) for row in informed for bonus in bonuses), (*STOPPING, "edge_bonus")
        ),
        Rule("logistic", LOGISTIC, informed, (*STOPPING, *DIE_INPUTS, *REGION_INPUTS), fit=with_fitted_weights),
    )


@kernel
def rule(state: State, world: World, kind: int, parameters: np.ndarray, rng: Rng) -> int:
    lot, wafer, reasons = state.lot, state.wafer, state.reasons
    if kind >= BELIEF or wafer.last_tile == NO_TILE:
        top, bottom, left, right = surroundings(wafer, wafer.last_tile)
        for row in range(top, bottom):
            for index in range(row * wafer.columns + left, row * wafer.columns + right):
                if state.tiles[index].left:
                    set_key(state, state.tiles[index], _key(state, index, kind, parameters, rng))

    chosen, best = NO_TILE, -math.inf
    for region in state.regions:
        index = best_tile(state, region)
        if index != NO_TILE:
            key = float(state.keys[region.best])
            if kind == LOGISTIC:
                write(reasons[FIRST_REGION_INPUT:], _region_inputs(state, region))
                key += _weighed(reasons, parameters, FIRST_REGION_INPUT, INPUTS)
            if key > best:
                chosen, best = index, key
    tile = state.tiles[chosen]
    write(reasons, _die_inputs(wafer, tile))
    write(reasons[FIRST_REGION_INPUT:], _region_inputs(state, state.regions[tile.region]))

    chance = 1.0 / (1.0 + math.exp(-best)) if kind == LOGISTIC else best if kind == BELIEF else 0.0
    done = wafer.probes >= parameters[LEAST] * wafer.dies and chance * lot.value < parameters[THRESHOLD] * lot.cost
    return STOP if done and world.may_stop else 1 + chosen


@kernel
def _key(state: State, index: int, kind: int, parameters: np.ndarray, rng: Rng) -> float:
    tile = state.tiles[index]
    if kind == RANDOM:
        return uniform(rng)
    if kind == RASTER:
        return -float(index)
    if kind == EDGE_FIRST:
        return tile.exposure + 0.1 * tile.radius
    if kind == BELIEF:
        return belief(tile) + parameters[WEIGHTS] * tile.exposure + 1e-4 * scatter(tile)
    write(state.reasons, _die_inputs(state.wafer, tile))
    return _weighed(state.reasons, parameters, 0, FIRST_REGION_INPUT) + 1e-3 * scatter(tile)


@kernel
def _die_inputs(wafer: Record, tile: Record) -> tuple[float, ...]:
    wide_rate = (tile.wide_fails + 2 * PRIOR) / (tile.wide_probes + 2)
    lot_rate = (tile.lot_fails + PRIOR) / (tile.lot_probes + 1)
    centre = 1.0 / (1.0 + (0.5 * tile.radius * wafer.columns) ** 2)
    near_passes = tile.near_probes - tile.near_fails
    return tile.near_fails, near_passes, _odds(wide_rate), _odds(lot_rate), tile.exposure, tile.rim, tile.radius, centre


@kernel
def _region_inputs(state: State, region: Record) -> tuple[float, ...]:
    band_rate = fail_rate(state.bands[region.band], PRIOR, 4.0)
    region_rate, wafer_rate = fail_rate(region, band_rate, 8.0), fail_rate(state.wafer, PRIOR, 4.0)
    return _odds(region_rate), _odds(band_rate), _odds(wafer_rate), region.band == len(SECTORS) - 1, 1.0


@kernel
def _odds(chance: float) -> float:
    """Shaped like the log-odds, at a fraction of a logarithm's cost."""
    return (chance - 0.5) / math.sqrt(chance * (1.0 - chance) + 0.005)


@kernel
def _weighed(inputs: np.ndarray, parameters: np.ndarray, start: int, stop: int) -> float:
    total = 0.0
    for index in range(start, stop):
        total += inputs[index] * parameters[WEIGHTS + index]
    return total


def fit_logistic(episodes: Callable[[], Iterable[SimulatedEpisodes]]) -> tuple[float, ...]:
    """Fit to what random probes find, then again with what the fitted model's own probes find."""
    samples: list[tuple[np.ndarray, ...]] = []
    weights = np.zeros(INPUTS)
    for kind in (RANDOM, LOGISTIC):
        for envs in episodes():
            samples += _probe_results(envs, kind, np.array([0.05, 0.5, *weights]))
        inputs, failed, dies = map(np.concatenate, zip(*samples, strict=True))
        weights, counts = np.zeros(INPUTS), dies.mean() / dies  # every wafer counts alike, whatever its size
        for _ in range(10):  # Newton's method, with a light ridge for inputs that never vary
            chance = 0.5 + 0.5 * np.tanh(0.5 * inputs @ weights)
            curvature = (inputs.T * (counts * chance * (1 - chance))) @ inputs + np.eye(INPUTS)
            weights += np.linalg.solve(curvature, inputs.T @ (counts * (failed - chance)) - weights)
    return tuple(weights.tolist())


def _probe_results(envs: SimulatedEpisodes, kind: int, parameters: np.ndarray) -> list[tuple[np.ndarray, ...]]:
    """The model's inputs before each probe, whether that die read as failing, and its wafer's size."""
    samples: list[tuple[np.ndarray, ...]] = []
    states = envs.batch.states
    while len(samples) < SAMPLED_PROBES and not envs.closing.all():
        moves = envs.rule_moves(kind, parameters)
        probes, fails = states.wafer["probes"].copy(), states.wafer["fails"].copy()
        envs.make_moves(moves)
        probed = states.wafer["probes"] == probes + 1
        samples.append((states.reasons[probed], (states.wafer["fails"] - fails)[probed], states.wafer["dies"][probed]))
    return samples
