"""A backlog as a spreadsheet exports it: a row for each item."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from allot.data.numbers import read_amounts, uses_decimal_comma
from allot.data.records import SMALLEST
from allot.data.tables import Role, read_table
from allot.data.text import folded, shortened
from allot.problems.ordering.files import Item, Roadmap

ROLES = {
    "id": Role([], ["id", "item_id", "key", "issue_key", "item", "name", "title"], needed=True),
    "value": Role(["value", "business_value", "benefit"], needed=True),
    "effort": Role(["effort", "story_points"], ["points", "estimate", "size"], needed=True),
    "risk": Role(["risk"]),
    "depends_on": Role(
        ["depends_on", "depends", "dependencies", "dependency", "prerequisites", "blocked_by", "predecessors"]
    ),
}


def read_backlog(
    path: Path, chosen: Mapping[str, str | None], decimal_comma: bool | None
) -> tuple[list[Roadmap], list[str]]:
    table = read_table(path, ROLES, chosen)
    columns, ids = dict(table.columns), table.columns["id"]
    ids.refuse((ids.cells == "").to_numpy(), "is no id. Give every item one")
    ids.refuse_totals()
    ids.refuse(ids.cells.duplicated().to_numpy(), "is the id of an earlier item. Give each its own")

    percent = np.zeros(len(table.lines), np.bool_)
    if "risk" in columns:
        percent = columns["risk"].matches(".*%")
        columns["risk"] = replace(columns["risk"], cells=columns["risk"].cells.str.rstrip("% \u00a0\u202f"))
    numeric = {role: columns[role] for role in ("value", "effort", "risk") if role in columns}
    decimal_comma = uses_decimal_comma(numeric.values(), decimal_comma)
    amounts = {role: read_amounts(column, decimal_comma) for role, column in numeric.items()}
    for role, column in numeric.items():
        column.refuse(np.isnan(amounts[role]), f"gives no {role}. Every item needs one")
    columns["effort"].refuse(amounts["effort"] < SMALLEST, "is no effort; it must be more than zero")
    risks = amounts.get("risk", 0.0) / np.where(percent, 100, 1)
    if "risk" in columns:
        table.columns["risk"].refuse(risks > 1, "is not a risk from 0 to 1, or a percentage such as 30%")

    names = ids.cells.tolist()
    known = {folded(name) for name in names}
    listed = [""] * len(names)
    if "depends_on" in columns:
        cells = columns["depends_on"].cells
        listed = cells.where(columns["depends_on"].present() | cells.map(folded).isin(known), "").tolist()
    items = [
        Item(name, value, effort, risk, _names_in(needs, known), f"{path}, line {line}, item {shortened(name)}")
        for name, value, effort, risk, needs, line in zip(
            names, amounts["value"], amounts["effort"], risks, listed, table.lines, strict=True
        )
    ]
    absent = [
        f"There is no {role} column, so {meaning} (env.columns.{role})."
        for role, meaning in (("risk", "no item has any risk"), ("depends_on", "no item waits for another"))
        if role not in columns
    ]
    return [Roadmap(path.stem, {}, items)], [f"{len(items):,} items.", *table.notes(), *absent]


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
