"""Rows of a backlog that sum other rows, and would pass for its most valuable items."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from allot.data.numbers import looks_like_number, read_amounts, uses_decimal_comma
from allot.data.tables import TextTable
from allot.errors import UserError

_TOTAL = "(?:grand |sub[- ]?)?totals?|sum|(?:zwischen|gesamt)?summe|gesamt"
_OTHER_SUMMARY = "all items|overall|average|mean|median"
_GROUP = "all|overall|epic|phase|stage|sprint|milestone|section|q[1-4]"
_CURE = "Remove the row or, if it is an item, set env.check_totals=false"
LEAST_IN_SECTIONS = 0.75  # of a table's rows; fewer may add up by chance


def refuse_named_totals(table: TextTable) -> None:
    ids = table.columns["id"]
    ids.refuse(ids.matches(f"(?i:(?:{_TOTAL}|{_OTHER_SUMMARY}):?)"), f"looks like a row of totals. {_CURE}")


def refuse_sums(table: TextTable, is_open: np.ndarray, needs: list[list[str]], figures: np.ndarray) -> None:
    """`figures` has each open row's value and effort. Small numbers add up by chance, so a sum needs a second sign."""
    ids = table.columns["id"]
    is_linked = np.array(list(map(bool, needs))) | ids.cells.isin({name for row in needs for name in row}).to_numpy()
    may_be_sum = is_open & ~is_linked & ~np.isnan(figures).any(axis=1)
    is_called_total = _is_called(table, _TOTAL)
    stands_out = _is_called(table, _GROUP)
    if "status" in table.columns:
        stands_out |= ~table.columns["status"].present() & table.columns["status"].present().any()

    # A total may count the done items, or leave them out.
    for counted in map(np.nan_to_num, (figures, _with_done_items(table, figures))):
        filled = np.flatnonzero(counted.any(axis=1))
        for side, rows in (("above", filled), ("below", filled[::-1])):
            lengths = np.where(may_be_sum[rows], _rows_summed(counted[rows]), 0)
            sums_all = lengths == np.arange(len(rows))
            has_sign = is_called_total[rows] | _ends_a_section(lengths)
            has_sign |= sums_all & (stands_out[rows] | (lengths > 2))
            is_rounded = may_be_sum[rows] & is_called_total[rows] & _is_rounded_sum(counted[rows])
            ids.refuse(
                np.isin(np.arange(len(figures)), rows[((lengths > 1) & has_sign) | is_rounded]),
                f"looks like a row of totals: its figures are the sums of the rows {side}. {_CURE}",
            )


def _is_called(table: TextTable, words: str) -> np.ndarray:
    labels = [table.columns[role] for role in ("id", "summary") if role in table.columns]
    return np.any([column.contains(rf"(?i)\b(?:{words})\b") for column in labels], axis=0)


def _with_done_items(table: TextTable, figures: np.ndarray) -> np.ndarray:
    """The figures of done items are not needed otherwise, so it is no mistake if they cannot be read."""
    columns = [table.columns["value"], table.columns["effort"]]
    columns = [replace(column, cells=column.cells.where(looks_like_number(column), "")) for column in columns]
    with suppress(UserError):
        decimal_comma = uses_decimal_comma(columns, None)
        return np.column_stack([read_amounts(column, decimal_comma) for column in columns])
    return figures


def _rows_summed(figures: np.ndarray) -> np.ndarray:
    """For each row, how many rows just before it add up to its figures, or 0."""
    before = figures.cumsum(axis=0) - figures
    # No figure is negative, so only one first row can fit. The margin allows for rounding.
    sizes, sizes_before = figures.sum(axis=1), before.sum(axis=1)
    firsts = sizes_before.searchsorted(sizes_before - sizes * (1 + 1e-9)).clip(max=len(figures) - 1)
    fits = np.isclose(before - before[firsts], figures, rtol=1e-9).all(axis=1)
    return np.where(fits, np.arange(len(figures)) - firsts, 0)


def _is_rounded_sum(figures: np.ndarray) -> np.ndarray:
    """For each row, whether two or more rows come before it, and all add up to its figures but for a fraction."""
    before = figures.cumsum(axis=0) - figures
    return (np.abs(before - figures) <= 0.5).all(axis=1) & (np.arange(len(figures)) > 1)


def _ends_a_section(lengths: np.ndarray) -> np.ndarray:
    """The rows that sum a section each, if most of the table is made of several sections."""
    is_end = np.zeros(len(lengths), np.bool_)
    row = len(lengths) - 1
    while row > 0:
        is_end[row] = lengths[row] > 0
        row -= max(lengths[row], 0) + 1
    in_sections = (lengths[is_end] + 1).sum()
    return is_end & ((lengths[is_end] > 1).sum() > 1 and in_sections > LEAST_IN_SECTIONS * len(lengths))
