"""The best fixed setting, and a threshold autoscaler. The tuner, which is not compiled, is in `tuned_episodes.py`.

Knob parameters are positions among the allowed values, which is how stored policies hold them.
"""

from collections.abc import Mapping

import numpy as np

from allot.envs.kernels import Rng, kernel
from allot.envs.knobs import HOLD
from allot.problems.autotune.settings import Knobs
from allot.problems.autotune.simulator import set_all, value
from allot.problems.autotune.state import QUEUE, STARTING, UTILISATION, WORKERS, State, World
from allot.problems.problem import Rule

FIXED, AUTOSCALER, TUNER = range(3)
SETTING = ("batch_position", "wait_position", "workers_position")
THRESHOLDS = {
    "up_above": (0.6, 0.7, 0.8, 0.9, 0.97, 9.0),  # smoothed utilisation
    "down_below": (0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9),
    "queue_above": (0.25, 0.5, 1.0, 2.0, 4.0, 99.0),  # for each worker
    "smoothing": (1.0, 0.5, 0.25, 0.1),  # the weight of the latest step
    "cooldown": (0, 2, 5, 10, 20),  # steps after a change before scaling down
    "fewest_position": (0, 1, 2, 3, 4, 5, 6, 7),
}


def rules_for(sizes: list[int]) -> tuple[Rule, ...]:
    setting = tuple(tuple(range(size)) for size in sizes)
    return (
        Rule("fixed", FIXED, parameter_names=SETTING, axes=setting),
        Rule("autoscaler", AUTOSCALER, parameter_names=(*SETTING, *THRESHOLDS), axes=(*setting, *THRESHOLDS.values())),
        Rule("tuner", TUNER),
    )


def in_words(rule: str, parameters: Mapping[str, float], knobs: Knobs) -> str | None:
    if rule == "tuner":
        return None
    batch, wait, workers = (values[int(parameters[f"{name}_position"])] for name, values in knobs)
    setting = f"batch = {batch}, wait = {wait:g} s"
    if rule == "fixed":
        return f"{setting}, workers = {workers}"
    fewest = knobs.workers[min(int(parameters["fewest_position"]), len(knobs.workers) - 1)]
    causes = [f"more than {parameters['queue_above']:g} requests queue for each"]
    if parameters["up_above"] < 1:
        causes.append(f"utilisation is above {parameters['up_above']:.0%}")
    return (
        f"{setting}, workers = {workers} at first; more workers when {' or '.join(causes)}; "
        f"fewer, down to {fewest}, when utilisation is below "
        f"{parameters['down_below']:.0%} and {parameters['cooldown']:g} steps have passed since a change; "
        f"the latest step has the weight {parameters['smoothing']:g} in utilisation"
    )


@kernel
def rule(state: State, world: World, kind: int, parameters: np.ndarray, rng: Rng) -> int:
    """The autoscaler starts from its setting, then adds or removes workers one step at a time, as a policy must."""
    if kind == TUNER:  # `TunedEpisodes` makes its moves
        return HOLD
    server, signals = state.server, state.signals
    workers = int(parameters[2])
    if kind == AUTOSCALER and server.step:
        up_above, down_below, queue_above = parameters[3], parameters[4], parameters[5]
        smoothing, cooldown, fewest = parameters[6], int(parameters[7]), int(parameters[8])
        server.smoothed += (signals[UTILISATION] - server.smoothed) * max(smoothing, 1.0 / server.step)
        workers, server.cooldown = state.positions[WORKERS], server.cooldown - 1
        is_queueing = signals[QUEUE] > queue_above * value(state, world, WORKERS)
        if is_queueing or (server.smoothed > up_above and not signals[STARTING]):
            workers, server.cooldown = min(workers + 1, world.sizes[WORKERS] - 1), cooldown
        elif server.smoothed < down_below and server.cooldown <= 0 and workers > fewest:
            workers, server.cooldown = workers - 1, cooldown
    return set_all(world, int(parameters[0]), int(parameters[1]), workers)
