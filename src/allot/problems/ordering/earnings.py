"""What an item is worth, and what it earns at its place in the order."""

from typing import Any

from allot.envs.kernels import Record, kernel

EARLY_PICKS, RISK_PENALTY = 3, 0.2
TOLERANCE = 1e-9  # of the budget: efforts of 0.1 and 0.2 fit a budget of 0.3


@kernel
def worth(item: Record) -> Any:
    return item.value * (1.0 - item.risk)


@kernel
def fits(roadmap: Record, finish: Any) -> Any:
    return finish <= roadmap.budget * (1.0 + TOLERANCE)


@kernel
def penalty(roadmap: Record, item: Record, position: int) -> float:
    return RISK_PENALTY * item.risk * item.value * ((position < EARLY_PICKS) & (item.risk > roadmap.tolerance))


@kernel
def earnings(roadmap: Record, item: Record, finish: float, position: int) -> float:
    if not fits(roadmap, finish):
        return 0.0
    return worth(item) * (1.0 - finish / roadmap.horizon) - penalty(roadmap, item, position)
