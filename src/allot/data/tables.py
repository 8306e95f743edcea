"""CSV files as columns of text that remember their line numbers."""

import csv
from array import array
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from operator import itemgetter
from pathlib import Path
from typing import TextIO

import numpy as np
import pandas as pd

from allot.data.text import counted, name_key, open_text, shortened
from allot.errors import UserError
from allot.settings import nearest

SEPARATORS = ",;\t|"
MAX_MEGABYTES = 2_048
MAX_ROWS = 10_000_000
MAX_HEADER_LINE = 50
MAX_LINE_CHARACTERS = 100_000
CODE_FENCE = "```"  # ends a table that was copied from Markdown
_BATCH_ROWS = 250  # so few that the rows are gone before the garbage collector looks at them
_BATCHES_PACKED = 100  # into one array, which bounds the Python strings alive at once
_NO_VALUE = r"(?i:|-|na|#?n/a|null|\\N|none|unknown)"


@dataclass(frozen=True)
class Column:
    path: Path
    name: str
    cells: pd.Series  # text without the spaces around it
    lines: np.ndarray  # where each row starts, counted from 1
    separator: str
    _matched: dict[str, np.ndarray] = field(default_factory=dict, init=False, repr=False)

    def present(self) -> np.ndarray:
        """Which cells hold a value, and not one of the ways of writing that there is none."""
        return ~self.matches(_NO_VALUE)

    def matches(self, pattern: str) -> np.ndarray:
        if pattern not in self._matched:
            self._matched[pattern] = self.cells.str.fullmatch(f"(?:{pattern})").to_numpy(dtype=bool)
        return self._matched[pattern]

    def refuse_totals(self) -> None:
        self.refuse(self.matches("(?i:(?:grand )?totals?:?|sum:?)"), "looks like a row of totals. Remove the row")

    def refuse(self, wrong: np.ndarray, complaint: str) -> None:
        """Raise for the first wrong row, if any. The complaint continues a sentence that starts with the cell."""
        if wrong.any():
            row = int(wrong.argmax())
            cell = repr(shortened(self.cells.iloc[row])) if self.cells.iloc[row] else "an empty cell"
            others = f" The same goes for {counted(int(wrong.sum()) - 1, 'more row')}." if wrong.sum() > 1 else ""
            raise UserError(f"{self.path}, line {self.lines[row]}, column {self.name}: {cell} {complaint}.{others}")


@dataclass(frozen=True)
class Table:
    header: list[str]
    columns: dict[str, Column]  # by role; a role with no column is absent
    lines: np.ndarray
    notes: list[str]


def read_table(
    path: Path,
    usual_names: Mapping[str, Sequence[str]],
    chosen_names: Mapping[str, str | None],
    needed: Sequence[str] = (),
) -> Table:
    """Read one column for each role of `usual_names`, and keep no other.

    A role takes the column that `chosen_names` (the user's `env.columns`) gives it, none if that is "", and otherwise
    the first of its usual names in the header. Names are compared without case, spaces and punctuation.
    """
    known = {name_key(name) for names in usual_names.values() for name in names}
    known |= {name_key(name) for name in chosen_names.values() if name}
    with open_text(path, MAX_MEGABYTES) as stream:
        header_line, separator, header = _find_header(path, stream, known)
        positions = find_columns(path, header, usual_names, chosen_names)
        for role in needed:
            if role not in positions:
                raise missing_column(path, header, role, usual_names[role])
        stream.seek(0)
        body = _Body(path, header, header_line)
        rows = body.rows(lines_of(path, stream), separator)
        columns = collect_columns(path, rows, body.lines, header, positions, separator)
    if not body.lines:
        raise UserError(f"{path} has no rows below its header on line {header_line}.")
    return Table(header, columns, np.asarray(body.lines), body.notes())


def collect_columns(
    path: Path,
    rows: Iterator[list[str]],
    lines: Sequence[int],
    header: Sequence[str],
    positions: Mapping[str, int],
    separator: str,
) -> dict[str, Column]:
    """A column for each role of `positions`, or none if there are no rows. `lines` grows as `rows` is read."""
    cells = _collect(rows, set(positions.values()))
    if len(lines) > MAX_ROWS:
        raise UserError(f"{path} has more than {MAX_ROWS:,} rows, the limit. Keep a part of it.")
    return {
        role: Column(path, header[position], cells[position], np.asarray(lines), separator)
        for role, position in positions.items()
        if lines
    }


def _collect(rows: Iterator[list[str]], positions: set[int]) -> dict[int, pd.Series]:
    rows = islice(rows, MAX_ROWS + 1)
    packed: dict[int, list[pd.Series]] = {position: [] for position in positions}
    batch = list(islice(rows, _BATCH_ROWS))
    while batch:
        loose: dict[int, list[str]] = {position: [] for position in positions}
        for _ in range(_BATCHES_PACKED):
            for position, cells in loose.items():
                cells += map(itemgetter(position), batch)
            batch = list(islice(rows, _BATCH_ROWS))
        for position, cells in loose.items():
            packed[position].append(pd.Series(cells, dtype="str").str.strip())
    return {position: pd.concat(parts, ignore_index=True) for position, parts in packed.items() if parts}


def missing_column(path: Path, header: Sequence[str], role: str, usual_names: Sequence[str]) -> UserError:
    if len(header) == 1:
        advice = "The file needs a header, and commas, semicolons, tabs or | between its cells."
    else:
        advice = f"Name it with env.columns.{role}=NAME, or add a header if the file has none."
    return UserError(
        f"{path} has no {role} column (usually {' or '.join(usual_names[:2])}). {listed_columns(header)} {advice}"
    )


def listed_columns(header: Sequence[str]) -> str:
    return f"Its columns are: {shortened(', '.join(header), 400)}."


def lines_of(path: Path, stream: TextIO) -> Iterator[str]:
    """The stream's lines. One without an end is refused before it fills the memory."""
    for number, line in enumerate(iter(partial(stream.readline, MAX_LINE_CHARACTERS + 1), ""), 1):
        if len(line) > MAX_LINE_CHARACTERS:
            raise UserError(f"{path}, line {number} is longer than {MAX_LINE_CHARACTERS:,} characters, the limit.")
        yield line


def first_lines(path: Path, stream: TextIO, count: int) -> list[str]:
    return list(islice(lines_of(path, stream), count))


def _find_header(path: Path, stream: TextIO, known: set[str]) -> tuple[int, str, list[str]]:
    """The line and separator that give the most known names; with none known, the most cells."""
    best, best_score = None, (0, 0)
    for number, line in enumerate(first_lines(path, stream, MAX_HEADER_LINE), 1):
        for separator in SEPARATORS:
            names = [name.strip() for name in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]
            while names and not names[-1]:
                names.pop()
            recognised = len(known.intersection(map(name_key, names)))
            score = (recognised, 0 if recognised else len(names))
            if score > best_score:
                best, best_score = (number, separator, names), score
    if best is None:
        raise UserError(f"{path} is empty, or has no header in its first {MAX_HEADER_LINE} lines.")
    return best


def find_columns(
    path: Path, header: list[str], usual_names: Mapping[str, Sequence[str]], chosen_names: Mapping[str, str | None]
) -> dict[str, int]:
    keys = [name_key(name) for name in header]
    positions = {}
    for role, names in usual_names.items():
        chosen = chosen_names.get(role)
        if chosen == "":
            continue
        if chosen and header.count(chosen) == 1:
            positions[role] = header.index(chosen)
            continue
        key = next((key for key in map(name_key, [chosen] if chosen else names) if key in keys), None)
        if key is None and chosen:
            hint = nearest(chosen, header)
            raise UserError(f"env.columns.{role}={chosen}: {path} has no such column.{hint} {listed_columns(header)}")
        if key is not None:
            positions[role] = keys.index(key)
            if keys.count(key) > 1:
                raise UserError(f"{path} has {keys.count(key)} columns named {header[positions[role]]}. Keep one.")
    return positions


class _Body:
    """The rows below the header, each at least as wide as it, and an account of the lines that are not rows."""

    def __init__(self, path: Path, header: list[str], header_line: int) -> None:
        self.path, self.header, self.header_line = path, header, header_line
        self.lines = array("q")
        self._oddities: dict[str, list[int]] = {}  # for each remark: its first line, and how many it applies to

    def rows(self, stream: Iterator[str], separator: str) -> Iterator[list[str]]:
        for number, text in enumerate(islice(stream, self.header_line), 1):
            if number < self.header_line and name_key(text):
                self._remark("skipped above the header", number)
        # The csv module rather than pandas: it tells the line of each row, and does not guess at ragged ones.
        reader = csv.reader(stream, delimiter=separator, skipinitialspace=True, strict=True)
        width, first_name = len(self.header), self.header[0]
        line = self.header_line + 1
        try:
            for row in reader:
                is_plain = len(row) == width and row[0] != first_name and row[0][:1].isalnum()
                if is_plain or self._mend(row, line):
                    self.lines.append(line)
                    yield row
                line = self.header_line + reader.line_num + 1
        except csv.Error as error:
            raise UserError(f"{self.path}, line {line}: {error}. Is a quotation mark out of place?") from None

    def _mend(self, row: list[str], line: int) -> bool:
        """Whether the row holds data; if so, it is brought to the header's width."""
        width = len(self.header)
        cells = [cell.strip() for cell in row]
        if not any(cells) or cells[0] == CODE_FENCE:
            return False
        if cells[0].startswith("# ") or (cells[0].startswith("#") and not cells[0][1:2].isdigit() and len(row) < width):
            self._remark("skipped as a comment", line)
            return False
        if cells[:width] == self.header:
            self._remark("skipped as a repeat of the header", line)
            return False
        if any(cells[width:]):
            raise UserError(
                f"{self.path}, line {line} has {len(row)} cells, but the header has {width}. "
                "Put quotation marks around a cell that contains the separator."
            )
        if len(row) < width:
            self._remark("shorter than the header, with the last cells taken as empty", line)
            row.extend([""] * (width - len(row)))
        return True

    def _remark(self, remark: str, line: int) -> None:
        self._oddities.setdefault(remark, [line, 0])[1] += 1

    def notes(self) -> list[str]:
        return [
            f"{counted(count, 'line')} {remark}, first on line {line}."
            for remark, (line, count) in self._oddities.items()
        ]
