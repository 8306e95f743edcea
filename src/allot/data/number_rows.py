"""The simplest file of instances: a row of numbers for each."""

import math
import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from allot.data.formats import TYPED_TABLE_SUFFIXES
from allot.data.rows import SEPARATORS, Row, csv_rows, workbook_rows
from allot.data.text import format_suffix, read_text, shortened
from allot.errors import UserError

MAX_MEGABYTES = 100
LARGEST = {int: 2**63, float: math.inf}
_MAY_HAVE_THOUSANDS = re.compile(r"[1-9][0-9]{0,2}\.[0-9]{3}")


def read_numbers(file: str | None, kind: type[int] | type[float] = float) -> np.ndarray:
    """[rows, numbers] from a table of equally long rows with no header. No file gives no rows."""
    if file is None:
        return np.zeros((0, 0), kind)
    numbers: list[list[float]] = []
    for line, cells in _rows(Path(file).expanduser()):
        if written := [cell.strip() for cell in cells if cell.strip()]:
            where = f"{file}, line {line}"
            numbers.append([_number(cell, kind, where) for cell in cells[: len(written)]])
            if len(written) != len(numbers[0]):
                raise UserError(f"{where}: {len(written)} numbers, but the first has {len(numbers[0])}.")
    if not numbers:
        raise UserError(f"{file} is empty. It needs a line of numbers for each instance.")
    return np.array(numbers, kind)


def _rows(path: Path) -> Iterable[Row]:
    if format_suffix(path) == ".xlsx":
        first, *others = workbook_rows(path).values()
        if any(any(cells) for rows in others for _, cells in rows):
            raise UserError(f"{path} has several sheets with content. Keep one, or hide the others.")
        return first
    if format_suffix(path) in TYPED_TABLE_SUFFIXES:
        from allot.data.sheets import read_sheet  # only these formats pay for importing pandas

        sheet = read_sheet(path, ())
        return ((line, ";".join(cells).split(";")) for line, *cells in zip(sheet.lines, *sheet.cells, strict=True))
    text = read_text(path, MAX_MEGABYTES)
    # The comma comes last, since beside another separator it is a decimal mark, and then a mistake to name.
    between_numbers = (each for each in reversed(SEPARATORS) if re.search(f"[0-9.] *[{each}] *[-+.0-9]", text))
    separator = next(between_numbers, ",")
    fractions = re.findall(r"[0-9]*\.[0-9]+", text) if separator == ";" else []
    if fractions and all(_MAY_HAVE_THOUSANDS.fullmatch(fraction) for fraction in fractions):
        raise UserError(f"{path}: the point in {fractions[0]} may separate thousands. Remove it, or save with commas.")
    return csv_rows(path, text.split("\n"), separator)


def _number(cell: str, kind: type[int] | type[float], where: str) -> float:
    try:
        if abs(value := kind(cell)) < LARGEST[kind]:
            return value
    except ValueError:
        pass
    raise UserError(f"{where}: {shortened(cell.strip())!r} is not a {'whole' if kind is int else 'finite'} number.")
