"""A backlog as a spreadsheet or an issue tracker exports it: a row for each item."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from allot.data.columns import Column
from allot.data.numbers import read_amounts, uses_decimal_comma
from allot.data.records import SMALLEST
from allot.data.tables import TextTable
from allot.data.text import counted, name_key, shortened
from allot.errors import UserError
from allot.problems.ordering.backlog_columns import is_jira, read_columns
from allot.problems.ordering.files import MOST_ITEMS, Item, Roadmap
from allot.problems.ordering.links import read_links
from allot.problems.ordering.totals import refuse_named_totals, refuse_sums

DONE_STATUSES = (
    "done", "closed", "resolved", "complete", "completed", "finished", "released", "shipped", "delivered",
    "cancelled", "canceled", "rejected", "removed", "duplicate", "won't do", "won't fix",
)  # fmt: skip


def read_backlog(
    path: Path,
    chosen: Mapping[str, str | None],
    decimal_comma: bool | None,
    done_statuses: Sequence[str] | None = None,
    check_totals: bool = True,
) -> tuple[list[Roadmap], list[str]]:
    table = read_columns(path, chosen)
    if done_statuses is not None:
        table = table.without("status_category", "resolution")
    ids = table.columns["id"]
    is_open = ~_is_done(table, done_statuses)
    if check_totals:
        refuse_named_totals(table)
    ids.refuse(is_open.cumsum() == MOST_ITEMS + 1, f"is past the limit: a roadmap may have {MOST_ITEMS:,} items")
    values, efforts, risks = _figures(table, is_open, decimal_comma)
    ids.refuse((ids.cells == "").to_numpy(), "is no id. Give every item one, and remove any row of totals")
    ids.refuse(ids.cells.duplicated().to_numpy(), "is the id of an earlier item. Give each its own")
    needs, link_notes = read_links(table, is_open)
    if check_totals and not is_jira(table.sheet):
        refuse_sums(table, is_open, needs, np.column_stack([values, efforts]))
    values, efforts, risks, gap_notes = _without_gaps(table, is_open, values, efforts, risks)

    names = ids.cells.tolist()
    summaries = table.columns["summary"].cells.tolist() if "summary" in table.columns else [""] * len(names)
    items = []
    for row in np.flatnonzero(is_open):
        where = f"{path}, line {table.lines[row]}, item {shortened(names[row])}"
        items.append(Item(names[row], values[row], efforts[row], risks[row], needs[row], where, summaries[row]))
    notes = [f"{counted(len(items), 'item')}, with {counted(sum(map(len, needs)), 'link')}.", *table.notes()]
    notes += [*_status_notes(table, is_open), *link_notes, *gap_notes]
    if "risk" not in table.columns:
        notes.append("There is no risk column, so no item has any risk (env.columns.risk).")
    if not table.merged:
        notes.append("There is no depends_on column, so no item waits for another (env.columns.depends_on).")
    return [Roadmap(path.stem, {}, items)], notes


def _is_done(table: TextTable, done_statuses: Sequence[str] | None) -> np.ndarray:
    """Teams name their own statuses, so Jira's category and resolution count too."""
    columns, done = table.columns, np.zeros(len(table.lines), np.bool_)
    if "status" in columns:
        keys = list(map(name_key, DONE_STATUSES if done_statuses is None else done_statuses))
        done |= columns["status"].cells.map(name_key).isin(keys).to_numpy()
    elif done_statuses:
        raise UserError(f"env.done_statuses is set, but {table.sheet.path} has no status column (env.columns.status).")
    if "status_category" in columns:
        done |= columns["status_category"].matches("(?i:done)")
    elif "resolution" in columns:
        done |= columns["resolution"].present() & ~columns["resolution"].matches("(?i:unresolved)")
    if done.all():
        raise UserError(
            f"Every item of {table.sheet.path} is done. To order them all the same, set env.columns.status=false."
        )
    return done


def _status_notes(table: TextTable, is_open: np.ndarray) -> list[str]:
    notes = []
    if not is_open.all():
        notes.append(f"Done, so left out of the plan and blocking nothing: {_named(table, ~is_open)}.")
    if "status" in table.columns:
        counts = Counter(table.columns["status"].cells[is_open]).most_common()
        listed = shortened(", ".join(f"{status or 'empty'} ({count:,})" for status, count in counts), 300)
        notes.append(f"These statuses are taken as still to do: {listed}. env.done_statuses lists those that are not.")
    return notes


def _figures(
    table: TextTable, is_open: np.ndarray, decimal_comma: bool | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Values, efforts and risks, with NaN where a cell is empty or the item is done."""
    columns = {
        role: replace(column, cells=column.cells.where(is_open, ""))
        for role, column in table.columns.items()
        if role in ("value", "effort", "risk")
    }
    if "risk" in columns:
        columns["risk"] = replace(columns["risk"], cells=columns["risk"].cells.str.rstrip("% \u00a0\u202f"))
    decimal_comma = uses_decimal_comma(columns.values(), decimal_comma)
    amounts = {role: read_amounts(column, decimal_comma) for role, column in columns.items()}
    risks = np.zeros(len(is_open))
    if "risk" in columns:
        risks = _as_shares(table.columns["risk"], amounts["risk"])
    return amounts["value"], amounts["effort"], risks


def _as_shares(column: Column, risks: np.ndarray) -> np.ndarray:
    """A percentage shows in the cell, or in the column's name."""
    has_sign = column.matches(".*%")
    if not re.search("%|percent|pct", column.name, re.IGNORECASE):
        return risks / np.where(has_sign, 100, 1)
    # A spreadsheet stores 15% as 0.15, whatever the column is called.
    is_bare = ~has_sign & (risks > 0)
    if (risks[is_bare] < 1).all():
        column.refuse(
            is_bare,
            "may be a percentage, as the column's name says, or a share of 1, as all its numbers are below 1. "
            "For shares, name the column risk. For percentages, write % after each number",
        )
    return risks / 100


def _without_gaps(
    table: TextTable, is_open: np.ndarray, values: np.ndarray, efforts: np.ndarray, risks: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[str]]:
    """A tracker always has items that nobody has estimated yet. They stay in the order, since others wait for them."""
    is_tracker = is_jira(table.sheet) or "status" in table.columns
    if "risk" in table.columns:
        table.columns["risk"].refuse(risks > 1, "is not a risk from 0 to 1, or a percentage such as 30%")
    figures = {"value": values, "effort": efforts, "risk": risks}
    gaps = {role: is_open & np.isnan(amounts) for role, amounts in figures.items()}
    is_zero = efforts < SMALLEST
    for role, gap in gaps.items():
        if gap.any() and (not is_tracker or gap[is_open].all()):
            table.columns[role].refuse(gap, f"gives no {role}. Fill it in, or choose another with env.columns.{role}")
    known = efforts[efforts >= SMALLEST]
    if not is_tracker or not len(known):
        table.columns["effort"].refuse(is_zero, "is no effort; it must be more than zero")

    usual, least = np.median(known), known.min()
    assumptions = (
        (gaps["value"], "No value is given, so it is taken as 0"),
        (gaps["effort"], f"No effort is given, so it is taken as the median, {usual:g}"),
        (is_zero, f"The effort is 0, so it is taken as the least of the others, {least:g}"),
        (gaps["risk"], "No risk is given, so it is taken as 0"),
    )
    notes = [f"{assumption}, for {_named(table, rows)}." for rows, assumption in assumptions if rows.any()]
    efforts = np.select([gaps["effort"], is_zero], [usual, least], efforts)
    return np.nan_to_num(values), efforts, np.nan_to_num(risks), notes


def _named(table: TextTable, rows: np.ndarray) -> str:
    return f"{counted(int(rows.sum()), 'item')} ({shortened(', '.join(table.columns['id'].cells[rows]), 400)})"
