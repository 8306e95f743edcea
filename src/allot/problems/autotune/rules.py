"""The best fixed setting, and a threshold autoscaler. Their knob parameters are positions among the allowed values."""

import numpy as np

from allot.envs.kernels import Rng, kernel
from allot.problems.autotune.simulator import set_all, value
from allot.problems.autotune.state import QUEUE, STARTING, UTILISATION, WORKERS, State, World
from allot.problems.problem import Rule

FIXED, AUTOSCALER = range(2)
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
    )


@kernel
def rule(state: State, world: World, kind: int, parameters: np.ndarray, rng: Rng) -> int:
    """The autoscaler starts from its setting, then adds or removes workers one step at a time, as a policy must."""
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
