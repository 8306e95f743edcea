"""The one reader of tables: it finds the column that plays each role, and says which columns it leaves."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from allot.data import split_times
from allot.data.columns import Column
from allot.data.sheets import Sheet, read_sheet
from allot.data.text import NOT_UTF8, name_key, shortened, typed
from allot.errors import UserError
from allot.settings import nearest


class Role(NamedTuple):
    """How a column is recognised. Names are compared without case, spaces and punctuation."""

    names: Sequence[str]  # if two columns have one of these and differ, the user has to choose
    fallbacks: Sequence[str] = ()  # weaker names, tried in this order when no column has one of `names`
    needed: bool = False
    merged: bool = False  # every column with one of the names counts, as for dependencies
    dated: bool = False  # a date and its time of day may stand in two columns
    may_be_length: bool = False  # so 01:30:00 alone is not a time on the date of its row
    setting: str | None = None  # its key under `env.columns`, if that is not its own name


@dataclass(frozen=True)
class TextTable:
    """A user's table, with its columns by role. Cells are still text."""

    sheet: Sheet
    columns: dict[str, Column]  # a role with no column is absent
    merged: dict[str, list[Column]]  # for each merged role, all its columns
    positions: dict[str, list[int]]  # in the header, of the columns that each role uses

    @property
    def lines(self) -> np.ndarray:
        return self.sheet.lines

    def without(self, *roles: str) -> Self:
        """The table with these roles' columns counted as not used."""
        return replace(
            self,
            columns={role: column for role, column in self.columns.items() if role not in roles},
            merged={role: columns for role, columns in self.merged.items() if role not in roles},
            positions={role: positions for role, positions in self.positions.items() if role not in roles},
        )

    def unused(self) -> list[str]:
        used = {position for positions in self.positions.values() for position in positions}
        return list(dict.fromkeys(name for at, name in enumerate(self.sheet.header) if name and at not in used))

    def notes(self, also_used: Iterable[str] = ()) -> list[str]:
        """The lines that were skipped, the columns that were taken, and those that were not."""
        taken = ", ".join(
            f"{role}={' + '.join(dict.fromkeys(self.sheet.header[position] for position in positions))}"
            for role, positions in self.positions.items()
        )
        others = set(map(name_key, also_used))
        unused = shortened(", ".join(name for name in self.unused() if name_key(name) not in others), 400)
        return [*self.sheet.notes, f"Columns: {taken}." + (f" Not used: {unused}." if unused else "")]


def read_table(path: Path, roles: Mapping[str, Role], chosen: Mapping[str, str | None]) -> TextTable:
    """`chosen` is the user's `env.columns`: a role's column by name, None to recognise it, or "" to use none."""
    return find_columns(read_sheet(path, known_names(roles, chosen)), roles, chosen)


def known_names(roles: Mapping[str, Role], chosen: Mapping[str, str | None]) -> list[str]:
    usual = (name for role in roles.values() for name in (*role.names, *role.fallbacks))
    return [*usual, *filter(None, chosen.values())]


def find_columns(sheet: Sheet, roles: Mapping[str, Role], chosen: Mapping[str, str | None]) -> TextTable:
    table = TextTable(sheet, {}, {}, {})
    claimed = {position for name in chosen.values() if name for position in sheet.positions(name)}
    dated: list[int] = []  # positions that the roles so far use for times
    for name, role in roles.items():
        choice = chosen.get(name)
        positions = _usual_positions(sheet, role, claimed) if choice is None else _chosen_positions(sheet, name, choice)
        if not positions:
            if role.needed:
                raise missing_column(sheet, name, role)
            continue
        columns = {position: sheet.column(position) for position in positions}
        if role.dated:
            time_of_day = chosen.get("time_of_day") if role.needed else None
            positions = [*positions, *_join_times(sheet, role, columns, time_of_day, dated)]
            dated += positions
        for column in columns.values():
            column.refuse(column.contains("\ufffd"), NOT_UTF8)
        if role.merged:
            table.merged[name] = list(columns.values())
        else:
            table.columns[name] = only_one(role.setting or name, list(columns.values()))
        table.positions[name] = positions
    for name, role in roles.items():
        if role.dated and role.needed:
            unused = [sheet.column(sheet.header.index(written)) for written in table.unused()]
            if chosen.get("time_of_day") is None:
                split_times.refuse_stray_times(table.columns[name], unused)
            if chosen.get(name) is None:
                split_times.refuse_stray_dates(name, table.columns[name], unused)
    return table


def missing_column(sheet: Sheet, name: str, role: Role) -> UserError:
    if len(sheet.header) == 1:
        advice = "The file needs a header, and commas, semicolons, tabs or | between its cells."
    else:
        advice = f"Name it with env.columns.{name}=NAME, or add a header if the file has none."
    if awkward := next((written for written in sheet.header if re.search(r"\w \(?\w", written)), None):
        advice += f" A name such as {shortened(awkward)} can be typed as {shortened(typed(awkward))}."
    usual = " or ".join([*role.names, *role.fallbacks][:2])
    return UserError(f"{sheet.path} has no {name} column (usually {usual}). {sheet.listed_columns()} {advice}")


def _usual_positions(sheet: Sheet, role: Role, claimed: set[int]) -> list[int]:
    header = list(map(name_key, sheet.header))
    for names in (role.names, *([name] for name in role.fallbacks)):
        keys = set(map(name_key, names))
        if found := [position for position, key in enumerate(header) if key in keys]:
            return [position for position in found if position not in claimed] or found
    return []


def _chosen_positions(sheet: Sheet, role: str, choice: str) -> list[int]:
    if not choice:
        return []
    positions = [position for position, name in enumerate(sheet.header) if name == choice] or sheet.positions(choice)
    if not positions:
        hint = nearest(choice, map(typed, sheet.header))
        raise UserError(f"env.columns.{role}={choice}: {sheet.path} has no such column.{hint} {sheet.listed_columns()}")
    return positions


def only_one(role: str, columns: Sequence[Column]) -> Column:
    """Columns that agree in every row leave nothing to choose, and neither does an empty one."""
    first, *others = [column for column in columns if (column.cells != "").any()] or columns
    for other in others:
        if (differing := (first.cells != other.cells).to_numpy(dtype=bool)).any():
            line = first.lines[differing.argmax()]
            if name_key(first.name) == name_key(other.name):
                raise UserError(
                    f"{first.path} has 2 columns named {first.name}, which differ on line {line}. Keep one."
                )
            raise UserError(
                f"{first.path}: the columns {first.name} and {other.name} could both be the {role}, and they differ "
                f"on line {line}. Choose with env.columns.{role}={typed(first.name)} or {typed(other.name)}."
            )
    return first


def _join_times(
    sheet: Sheet, role: Role, columns: dict[int, Column], time_of_day: str | None, earlier: Sequence[int]
) -> list[int]:
    """Complete the columns with dates or times of day from others, and give the positions of those."""
    joined = split_times.join_named_pairs(sheet, columns) if time_of_day is None else []
    if time_of_day:
        partner = _chosen_positions(sheet, "time_of_day", time_of_day)[0]
    for position, column in columns.items():
        if time_of_day:
            columns[position], used = split_times.join_chosen(sheet, column, partner)
            joined += used
        elif not role.may_be_length:
            columns[position], used = split_times.join_rows_date(sheet, column, earlier)
            joined += used
    return joined
