"""What the compiled passes are written with. All is in 32 bits, so that the processor does eight numbers at once."""

from typing import Any

import numpy as np
from numba import njit
from numpy.polynomial import Polynomial

from allot import compiling

ONE, HALF, ZERO = np.float32(1), np.float32(0.5), np.float32(0)
TANH_EDGE = np.float32(8)
compiled = compiling.compiled(nogil=True, fastmath={"contract", "reassoc"}, error_model="numpy", _nrt=False)


def _lamberts_fraction() -> list[tuple[np.float32, ...]]:
    """tanh x = x / (1 + x² / (3 + x² / (5 + ...))), as two polynomials in x² with the highest power first."""
    above, below = Polynomial([1]), Polynomial([25])
    for odd in range(23, 0, -2):
        above, below = below, odd * below + Polynomial([0, 1]) * above
    return [tuple((part.coef[::-1] / part.coef[0]).astype(np.float32)) for part in (above, below)]


ABOVE, BELOW = _lamberts_fraction()


@njit(inline="always")
def tanh(value: np.float32) -> np.float32:
    """Within 1e-6."""
    value = min(max(value, -TANH_EDGE), TANH_EDGE)
    return value * _polynomial(ABOVE, value * value) / _polynomial(BELOW, value * value)


@njit(inline="always")
def _polynomial(c: Any, x: np.float32) -> np.float32:
    """In two halves that need not wait for each other."""
    square = x * x
    return ((c[0] * square + c[2]) * square + c[4]) * square + c[6] + ((c[1] * square + c[3]) * square + c[5]) * x
