"""The simplest file of instances: a line of numbers for each."""

import math
from pathlib import Path

import numpy as np

from allot.data.text import open_text, shortened
from allot.errors import UserError

MOST_MEGABYTES = 100
LARGEST = {int: 2**63, float: math.inf}


def read_numbers(file: str | None, kind: type[int] | type[float] = float) -> np.ndarray:
    """[lines, numbers] from equally long lines, with commas between and no header. No file gives no lines."""
    if file is None:
        return np.zeros((0, 0), kind)
    rows: list[list[float]] = []
    with open_text(Path(file).expanduser(), MOST_MEGABYTES) as stream:
        for number, line in enumerate(stream, 1):
            if line.strip():
                rows.append([_number(cell, kind, f"{file}, line {number}") for cell in line.split(",")])
                if len(rows[-1]) != len(rows[0]):
                    raise UserError(
                        f"{file}, line {number}: {len(rows[-1])} numbers, but the first has {len(rows[0])}."
                    )
    if not rows:
        raise UserError(f"{file} is empty. It needs a line of numbers for each instance.")
    return np.array(rows, kind)


def _number(cell: str, kind: type[int] | type[float], where: str) -> float:
    try:
        if abs(value := kind(cell)) < LARGEST[kind]:
            return value
    except ValueError:
        pass
    raise UserError(f"{where}: {shortened(cell.strip())!r} is not a {'whole' if kind is int else 'finite'} number.")
