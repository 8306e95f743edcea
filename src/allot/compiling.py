"""Compiling with Numba, and keeping the result on disk where that can be done."""

from collections.abc import Callable
from typing import Any

from numba import njit


def compiled(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """`njit` with a cache, beside the source or in the user's own folder. If neither is writable, without one."""

    def compile_lazily(function: Callable[..., Any]) -> Any:
        try:
            return njit(cache=True, **options)(function)
        except RuntimeError:  # Numba's word for finding no folder
            return njit(**options)(function)

    return compile_lazily
