"""Numbers in table cells, written with a decimal point or comma and with or without thousands separators."""

from collections.abc import Sequence

import numpy as np

from allot.data.tables import Column

MAX_NUMBER = 1e15  # whole numbers stay exact
_DIGITS = "[0-9]{1,15}"
_SPACES = " '’\u00a0\u202f"
_EITHER_WAY = r"[+-]?[1-9][0-9]{0,2}%s[0-9]{3}"  # 1,234


def _number_pattern(decimal_comma: bool) -> str:
    decimal, thousands = (",", ".") if decimal_comma else (".", ",")
    whole = f"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{thousands}{_SPACES}][0-9]{{3}})+)"
    return f"[+-]?(?:{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[eE][+-]?[0-9]+)?"


def looks_like_number(column: Column) -> np.ndarray:
    if (plain := column.matches(_DIGITS)).all():
        return plain
    return column.matches(_number_pattern(False)) | column.matches(_number_pattern(True))


def uses_decimal_comma(columns: Sequence[Column]) -> bool:
    """Decide from the cells of one table that can be read only one way; refuse if it matters and there are none."""
    points = commas = 0
    columns = [column for column in columns if not column.matches(_DIGITS).all()]
    for column in columns:
        by_point, by_comma = column.matches(_number_pattern(False)), column.matches(_number_pattern(True))
        points += int((by_point & ~by_comma).sum())
        commas += int((by_comma & ~by_point).sum())
    if not points and not commas:
        for column in columns:
            # Between commas, 1.234 is what every program writes for a fraction.
            column.refuse(
                column.matches(_EITHER_WAY % ("," if column.separator == "," else "[.,]")),
                "may have a decimal mark or a thousands separator. Say which mark is the decimal one, with "
                "env.decimal_comma=true or false",
            )
    return commas > points


def read_amounts(column: Column, decimal_comma: bool) -> np.ndarray:
    """Finite numbers of zero or more, with NaN where a cell has no value."""
    if column.matches(_DIGITS).all():
        return column.cells.astype("float64").to_numpy()
    present = column.present()
    example = "12,5" if decimal_comma else "12.5"
    column.refuse(
        present & ~column.matches(_number_pattern(decimal_comma)), f"is not a finite number such as {example}"
    )
    text = column.cells[present].str.replace(f"[{'.' if decimal_comma else ','}{_SPACES}]", "", regex=True)
    if decimal_comma:
        text = text.str.replace(",", ".", regex=False)
    amounts = np.full(len(present), np.nan)
    amounts[present] = text.astype("float64")
    column.refuse(amounts < 0, "is negative; it must be zero or more")
    column.refuse(amounts > MAX_NUMBER, f"is too large; the limit is {MAX_NUMBER:.0e}")
    return amounts
