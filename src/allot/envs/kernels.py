"""What simulators are written with: a decorator for scalar code, record types and a random generator."""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic, overload, register_jitable

from allot.compiling import compiled

Record = Any  # one element of a record array; fields are attributes, compiled or not
Rng = np.ndarray  # one uint64: the whole state of a generator

ILLEGAL = -1  # the move behind a masked slot

# Without Numba's runtime nothing can allocate, and passing arrays costs no reference counting.
OPTIONS = {"_nrt": False, "error_model": "numpy"}
INLINED = {"forceinline": True, "no_cfunc_wrapper": True, **OPTIONS}


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Mark plain Python that compiled code may call. From Python it stays the same function."""
    return register_jitable(**INLINED)(function)


def record(**fields: Any) -> np.dtype:
    return np.dtype((np.record, list(fields.items())), align=True)


@compiled(**OPTIONS)
def uniform(rng: Rng) -> float:
    """A draw from [0, 1), by SplitMix64."""
    rng[0] += np.uint64(0x9E3779B97F4A7C15)
    bits = rng[0]
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return ((bits ^ (bits >> np.uint64(31))) >> np.uint64(11)) * 2.0**-53


@kernel
def between(rng: Rng, low: float, high: float) -> float:
    return low + (high - low) * uniform(rng)


@kernel
def integer(rng: Rng, low: int, high: int) -> int:
    """A whole number from `low` to `high`, both included."""
    return low + int(uniform(rng) * (high - low + 1))


@kernel
def normal(rng: Rng) -> float:
    return math.sqrt(-2.0 * math.log(1.0 - uniform(rng))) * math.cos(2.0 * math.pi * uniform(rng))


@kernel
def weighted(rng: Rng, weights: Any, count: int) -> int:
    """An index below `count`, drawn in proportion to `weights`."""
    total = 0.0
    for index in range(count):
        total += weights[index]
    left = uniform(rng) * total
    for index in range(count - 1):
        left -= weights[index]
        if left < 0:
            return index
    return count - 1


@kernel
def bound(features: np.ndarray) -> None:
    """Squeeze features into (-3, 3), keeping their order and nearly keeping small values."""
    flat = features.flat
    for index in range(features.size):
        flat[index] /= np.float32(1) + abs(flat[index]) * np.float32(1 / 3)


def write(target: np.ndarray, values: tuple[float, ...]) -> None:
    """Copy a tuple of numbers into a row of features or metrics."""
    target[: len(values)] = values


@intrinsic
def _store_each(typing: Any, target: Any, values: Any) -> Any:
    """One store for each value. Numba's own loop over a tuple goes through a jump table, at ten times the cost."""
    store = types.none(target, types.intp, target.dtype)

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        for index, kind in enumerate(values):
            value = context.cast(builder, builder.extract_value(arguments[1], index), kind, target.dtype)
            place = context.get_constant(types.intp, index)
            context.get_function(operator.setitem, store)(builder, (arguments[0], place, value))

    return types.none(target, values), build


overload(write, jit_options=INLINED, strict=False)(
    lambda target, values: lambda target, values: _store_each(target, values)
)
