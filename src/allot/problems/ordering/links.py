"""The dependencies in a backlog's cells, gathered from every column that has some."""

import re
from collections.abc import Iterator

import numpy as np

from allot.data.columns import Column
from allot.data.tables import TextTable
from allot.data.text import counted, folded, shortened
from allot.problems.ordering.backlog_columns import is_jira, is_jira_link
from allot.problems.ordering.files import places_of
from allot.settings import nearest

_ISSUE_KEY = re.compile(r"([A-Z][A-Z0-9_]+-)[0-9]+")  # INFRA-77


def read_links(table: TextTable, is_open: np.ndarray) -> tuple[list[list[str]], list[str]]:
    """For each row, the ids of the open items that it waits for; and notes."""
    ids = table.columns["id"].cells.tolist()
    rows = places_of(ids)
    is_export = is_jira(table.sheet)
    projects = {found[1] for name in ids if (found := _ISSUE_KEY.fullmatch(name))}
    needs: list[list[str]] = [[] for _ in ids]
    sources: dict[tuple[int, int], Column] = {}  # the first column to give each link
    outside = []
    for role, column, row, name in _mentions(table, is_open, set(map(folded, ids))):
        # pandas writes 1.0 for 1 in a column that has gaps.
        other = rows.get(name, rows.get(folded(name), rows.get(name.removesuffix(".0"))))
        if other is None:
            key = _ISSUE_KEY.fullmatch(name)
            if not is_export and not (key and projects and key[1] not in projects):
                _refuse_unknown(column, role, row, name, ids)
            outside.append(f"{ids[row]} {'blocks' if role == 'blocks' else 'depends on'} {shortened(name)}")
        elif is_open[other]:
            waiting, needed = (other, row) if role == "blocks" else (row, other)
            if sources.setdefault((waiting, needed), column) is column:
                needs[waiting].append(ids[needed])

    notes = []
    if outside:
        notes.append(
            f"The order ignores {counted(len(outside), 'link')} to items that are not in the file: "
            f"{shortened('; '.join(outside), 400)}."
        )
    if other_kinds := [name for name in table.unused() if is_jira_link(name)]:
        notes.append(f"These links are not taken as dependencies: {shortened(', '.join(other_kinds), 400)}.")
    return needs, notes


def _mentions(table: TextTable, is_open: np.ndarray, known: set[str]) -> Iterator[tuple[str, Column, int, str]]:
    """Each name in the open rows' cells, with its role, column and row."""
    for role, columns in table.merged.items():
        for column in columns:
            for row, (cell, present) in enumerate(zip(column.cells.tolist(), column.present(), strict=True)):
                if is_open[row] and (present or folded(cell) in known):
                    yield from ((role, column, row, name) for name in _names_in(cell, known))


def _refuse_unknown(column: Column, role: str, row: int, name: str, ids: list[str]) -> None:
    suggestion = nearest(name, ids[:row] + ids[row + 1 :])
    column.refuse(
        np.arange(len(ids)) == row,
        f"names {shortened(name)!r}, which is no item's id.{suggestion} Correct it, or set env.columns.{role}=false "
        "if the column holds no dependencies",
    )


def _names_in(cell: str, known: set[str]) -> list[str]:
    """Ids may hold commas and spaces themselves, so a cell is cut only as far as it takes to find them."""
    names = [cell]
    for separator in (r"[;|\n]", ",", r"\s+"):
        names = [
            part.strip()
            for name in names
            for part in ([name] if folded(name) in known else _cut(name, separator, known))
            if part.strip()
        ]
    return names


def _cut(text: str, separator: str, known: set[str]) -> list[str]:
    parts = re.split(separator, text)
    is_one_wrong_name = separator == r"\s+" and not any(folded(part) in known for part in parts)
    return [text] if is_one_wrong_name else parts
