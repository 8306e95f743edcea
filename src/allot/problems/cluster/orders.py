"""Queue orders. The job with the smallest key goes first, and ties go to the older."""

import math

import numpy as np

from allot.envs.kernels import kernel

FCFS, SJF, SAF, WFP3, F1, FORMULA = range(6)
FORMULA_PARAMETERS = ("wait_power", "limit_power", "size_power")


@kernel
def key(order: int, parameters: np.ndarray, now: float, submit: float, estimate: float, size: int) -> float:
    """No key falls with a later submit time or a longer estimate, and each is monotonic in size.

    That is what lets the queue pass over whole branches of its tree.
    """
    if order == FCFS:
        return 0.0
    if order == SJF:
        return estimate
    if order == SAF:
        return estimate * size
    if order == WFP3:
        return -(((now - submit) / estimate) ** 3) * size
    if order == F1:
        return math.log10(estimate) * size + 870.0 * math.log10(max(submit, 1.0))
    wait_power, limit_power, size_power = parameters[0], parameters[1], parameters[2]
    return limit_power * math.log(estimate) + size_power * math.log(size) - wait_power * math.log(now - submit + 60.0)


def formula_text(wait_power: float, limit_power: float, size_power: float) -> str:
    return (
        f"highest priority first, where priority = (wait + 60)^{wait_power:g} / "
        f"(limit^{limit_power:g} × size^{size_power:g}), with times in seconds"
    )
