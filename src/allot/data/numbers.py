"""Numbers in table cells, written with a decimal point or comma and with or without thousands separators."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from allot.data.columns import Column

MAX_NUMBER = 1e15  # whole numbers stay exact
_DIGITS = "[0-9]{1,15}"
_SPACES = " '’\u00a0\u202f"
_EITHER_WAY = r"[+-]?[1-9][0-9]{0,2}%s[0-9]{3}"  # 1,234
_SAY_WHICH = "Say which mark is the decimal one, with env.decimal_comma=true or false"


def _number_pattern(decimal_comma: bool) -> str:
    decimal, thousands = (",", ".") if decimal_comma else (".", ",")
    whole = f"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{thousands}{_SPACES}][0-9]{{3}})+)"
    return f"[+-]?(?:{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[eE][+-]?[0-9]+)?"


def looks_like_number(column: Column) -> np.ndarray:
    if (plain := column.matches(_DIGITS)).all():
        return plain
    return column.matches(_number_pattern(False)) | column.matches(_number_pattern(True))


def uses_decimal_comma(columns: Iterable[Column], stated: bool | None) -> bool:
    """`stated` is env.decimal_comma. Without it, the one mark that reads all the columns is taken."""
    if stated is not None:
        return stated
    columns = [column for column in columns if not column.matches(_DIGITS).all() and column.contains("[.,]").any()]
    points = [(column, rows) for column in columns if (rows := _needs_mark(column, decimal_comma=False)).any()]
    commas = [(column, rows) for column in columns if (rows := _needs_mark(column, decimal_comma=True)).any()]
    if points and commas:
        (with_point, point_rows), (with_comma, comma_rows) = points[0], commas[0]
        with_comma.refuse(
            comma_rows,
            f"has a decimal comma, but {with_point.quoted(point_rows)} of column {with_point.name} has a decimal "
            f"point. Write all numbers one way. {_SAY_WHICH}",
        )
    if not points and not commas:
        for column in columns:
            column.refuse(
                column.matches(_EITHER_WAY % "[.,]"), f"may have a decimal mark or a thousands separator. {_SAY_WHICH}"
            )
    return bool(commas)


def _needs_mark(column: Column, decimal_comma: bool) -> np.ndarray:
    rows = column.matches(_number_pattern(decimal_comma)) & ~column.matches(_number_pattern(not decimal_comma))
    if column.separator == "," and not decimal_comma:
        return rows | column.matches(_EITHER_WAY % "[.]")  # what every program writes for a fraction
    return rows


def read_amounts(column: Column, decimal_comma: bool, most: float = MAX_NUMBER) -> np.ndarray:
    """Finite numbers of zero or more, with NaN where a cell has no value."""
    if column.matches(_DIGITS).all():
        return as_floats(column.cells)
    present = column.present()
    example = "12,5" if decimal_comma else "12.5"
    column.refuse(
        present & ~column.matches(_number_pattern(decimal_comma)), f"is not a finite number such as {example}"
    )
    text = column.cells[present].str.replace(f"[{'.' if decimal_comma else ','}{_SPACES}]", "", regex=True)
    amounts = np.full(len(present), np.nan)
    amounts[present] = as_floats(text.str.replace(",", ".", regex=False))
    column.refuse(amounts < 0, "is negative; it must be zero or more")
    column.refuse(amounts > most, f"is too large; the limit is {most:.0e}")
    return amounts


def as_floats(text: Iterable[str]) -> np.ndarray:
    """Text that is known to hold numbers. Arrow converts it ten times faster than pandas."""
    return np.array(pa.array(text).cast(pa.float64()))


def sums_the_rows_above(amounts: Iterable[np.ndarray]) -> np.ndarray:
    """The rows whose every figure is the sum of two or more above it. A row without any figure is not one."""
    figures = np.column_stack(list(amounts))
    known = np.nan_to_num(figures)
    is_sum = np.isclose(known, known.cumsum(axis=0) - known, rtol=1e-9) | np.isnan(figures)
    return is_sum.all(axis=1) & known.any(axis=1) & (np.arange(len(figures)) >= 2)
