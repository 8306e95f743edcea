"""Fitting a rule's parameters by CMA-ES."""

from collections.abc import Callable, Sequence

import numpy as np

from allot.problems.problem import Parameters

GENERATIONS_A_PARAMETER, POPULATION = 10, 10
AVERAGED = 10  # the last generations, whose centres are averaged: each has seen other instances
LOGARITHMIC_RANGE = 100  # times; positive bounds this far apart are searched on a log scale

Costs = Callable[[list[Parameters], np.random.Generator], list[float]]  # of a generation, on instances of its choice


def fit(bounds: Sequence[tuple[float, float]], costs: Costs, seed: int) -> Parameters:
    from cmaes import CMA

    def parameters(point: np.ndarray) -> Parameters:
        return tuple(_between(low, high, share) for (low, high), share in zip(bounds, point.tolist(), strict=False))

    rng, centres = np.random.default_rng([seed, 3]), []
    dimensions = max(len(bounds), 2)  # the library needs two
    box = np.tile([0.0, 1.0], (dimensions, 1))
    search = CMA(box.mean(1), 0.25, box, seed=int(rng.integers(2**31)), population_size=POPULATION)
    for _ in range(GENERATIONS_A_PARAMETER * dimensions):
        points = [search.ask() for _ in range(POPULATION)]
        search.tell(list(zip(points, costs(list(map(parameters, points)), rng), strict=True)))
        centres.append(search.mean.copy())
    return tuple(float(f"{value:.4g}") for value in parameters(np.mean(centres[-AVERAGED:], 0)))


def _between(low: float, high: float, share: float) -> float:
    if low > 0 and high >= LOGARITHMIC_RANGE * low:
        return float(low * (high / low) ** share)
    return low + (high - low) * share
