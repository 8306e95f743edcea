"""Which columns of a backlog play which role, in a spreadsheet or in Jira's export."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from allot.data.columns import Column
from allot.data.sheets import Sheet, read_sheet
from allot.data.tables import Role, TextTable, find_columns, known_names, missing_column, only_one
from allot.data.text import name_key, shortened
from allot.errors import UserError
from allot.problems.ordering.files import BLOCKS_NAMES, DEPENDS_ON_NAMES, SUMMARY_NAMES

JIRA_KEYS = ("Issue key", "Work item key")
JIRA_POINTS = ("Custom field (Story Points)", "Custom field (Story point estimate)")  # each kind of project fills one
ROLES = {
    "id": Role(["id", "item_id", "key", *JIRA_KEYS], ["item", "name", "title", "summary"]),
    "value": Role(["value", "business_value", "benefit"]),
    "effort": Role(
        ["effort", "story_points", "points", "estimate", *JIRA_POINTS], ["size", "original_estimate"], merged=True
    ),
    "risk": Role(["risk", "risk_percent", "risk_pct"]),
    "depends_on": Role([*DEPENDS_ON_NAMES, "Inward issue link (Blocks)"], merged=True),
    "blocks": Role([*BLOCKS_NAMES, "Outward issue link (Blocks)"], merged=True),
}
# Free text, in which a character that cannot be read does no harm.
LABEL_ROLES = {
    "summary": Role([], SUMMARY_NAMES),
    "status": Role([], ["status", "state"]),
    "status_category": Role(["status_category"]),
    "resolution": Role(["resolution"]),
}
_HINTS = {"id": "key|id", "value": "value|benefit|impact", "effort": "point|effort|estimate"}


def read_columns(path: Path, chosen: Mapping[str, str | None]) -> TextTable:
    sheet = read_sheet(path, known_names(ROLES | LABEL_ROLES, chosen))
    roles = ROLES | {role: _with_numbered_copies(ROLES[role], sheet) for role in ("depends_on", "blocks")}
    table = find_columns(sheet, roles, chosen)
    for role in ("depends_on", "blocks"):  # a column that the user has named keeps only that meaning
        other = "blocks" if role == "depends_on" else "depends_on"
        if chosen.get(role) and chosen.get(other) is None and table.positions[role] == table.positions.get(other):
            table = table.without(other)
    for role in _HINTS:
        if role not in table.positions:
            raise _missing(sheet, role)
    table.columns["effort"] = _one_effort(table.merged.pop("effort"))

    legible = replace(sheet, cells=[cells.str.replace("\ufffd", "?", regex=False) for cells in sheet.cells])
    labels = find_columns(legible, LABEL_ROLES, chosen)
    if not is_jira(sheet) or chosen.get("status") is not None:
        labels = labels.without("status_category", "resolution")
    if labels.positions.get("summary") == table.positions["id"]:
        labels = labels.without("summary")
    return replace(table, columns=table.columns | labels.columns, positions=table.positions | labels.positions)


def is_jira(sheet: Sheet) -> bool:
    return any(map(sheet.positions, JIRA_KEYS)) or any(map(is_jira_link, sheet.header))


def is_jira_link(name: str) -> bool:
    return name_key(name).startswith(("inwardissuelink", "outwardissuelink"))


def _with_numbered_copies(role: Role, sheet: Sheet) -> Role:
    """Spreadsheets and pandas tell columns of one name apart by a number, as in `Blocked by.1`."""
    keys = set(map(name_key, role.names))
    copies = [name for name in sheet.header if name_key(name).rstrip("0123456789") in keys]
    return role._replace(names=[*role.names, *copies])


def _one_effort(columns: list[Column]) -> Column:
    if len(columns) == 2 and {name_key(column.name) for column in columns} == set(map(name_key, JIRA_POINTS)):
        columns = [
            replace(column, cells=column.cells.where(column.cells != "", other.cells))
            for column, other in zip(columns, reversed(columns), strict=True)
        ]
    return only_one("effort", columns)


def _missing(sheet: Sheet, role: str) -> UserError:
    """An export has hundreds of columns, so the message lists the likely ones, and shows how to type one."""
    likely = [name for name in sheet.header if re.search(_HINTS[role], name, re.IGNORECASE)]
    likely = likely or [name for name in sheet.header if name_key(name).startswith("customfield")]
    if not likely or len(sheet.header) == 1:
        return missing_column(sheet, role, ROLES[role])
    listed = shortened(", ".join(dict.fromkeys(likely)), 400)
    return UserError(
        f"{sheet.path} has no {role} column. These might serve: {listed}. "
        f"Name one, as in {shlex.quote(f'env.columns.{role}={likely[0]}')}"
    )
