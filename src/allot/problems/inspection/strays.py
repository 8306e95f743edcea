"""Telling a note or a summary in a folder of wafers from a damaged file of wafers. In doubt, it is the latter."""

import re
from collections.abc import Mapping
from pathlib import Path

from allot.data.columns import Column
from allot.data.formats import TABLE_SUFFIXES
from allot.data.numbers import looks_like_number
from allot.data.sheets import read_sheet
from allot.data.tables import known_names
from allot.data.text import format_suffix, name_key, read_lines
from allot.errors import UserError
from allot.problems.inspection.die_table import ROLES
from allot.problems.inspection.grids import LABEL

# Runs of a grid's marks, such as PPFP and AAB, have no such vowel. A cell of a table has no space after it.
_WORD = re.compile(r"(?:[aeiouEIOU]|[^\W\x00-\x7f])[^\W\d]*[^\w\s]*(?: |$)")
_NUMBER = re.compile(r"[0-9][0-9:./-]*")
_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")


def is_stray(path: Path, chosen: Mapping[str, str | None]) -> bool:
    """Whether a file that could not be read shows no sign of holding dies."""
    suffix = format_suffix(path)
    try:
        if suffix == ".txt":
            return _is_prose(path)
        return suffix in TABLE_SUFFIXES and _is_table_without_positions(path, chosen)
    except UserError:
        return False


def _is_prose(path: Path) -> bool:
    has_phrase = False
    for line in map(str.strip, read_lines(path)):
        if not name_key(line) or _DATE.fullmatch(line):
            continue
        words, numbers = len(_WORD.findall(line)), len(_NUMBER.findall(line))
        label = LABEL.fullmatch(line)
        names_a_wafer = label and label[1].lower() == "wafer" and numbers
        if names_a_wafer or words < max(numbers, 1):
            return False
        if words > 1 and not label:
            has_phrase = True
    return has_phrase


def _is_table_without_positions(path: Path, chosen: Mapping[str, str | None]) -> bool:
    sheet = read_sheet(path, known_names(ROLES, chosen))
    names = [name for name in sheet.header if name]
    if len(names) < 2 or not all(re.search(r"[^\W\d]{2}", name) for name in names):
        return False  # it has lost its header, or its separators
    position_names = known_names({axis: ROLES[axis] for axis in "xy"}, {axis: chosen.get(axis) for axis in "xy"})
    if any(map(sheet.positions, position_names)):
        return False
    known = set(map(name_key, known_names(ROLES, {})))
    unknown = [sheet.column(place) for place, name in enumerate(sheet.header) if name_key(name) not in known]
    return sum(map(_may_be_position, unknown)) < 2


def _may_be_position(column: Column) -> bool:
    """Each x and each y of a wafer comes several times."""
    return bool(looks_like_number(column).any()) and 1 < column.cells.nunique() <= len(column.cells) / 2
