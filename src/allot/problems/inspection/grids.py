"""Dies from a text file that draws each wafer with a character for each die."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from allot.data.rows import CODE_FENCE, Remarks
from allot.data.text import first_lines, read_text, shortened
from allot.errors import UserError
from allot.problems.inspection.dies import Dies, Wafer, joined
from allot.problems.inspection.settings import GridMarks
from allot.problems.inspection.state import FAIL, NO_DIE, PASS, UNKNOWN

MAX_MEGABYTES = 64
LINES_LOOKED_AT = 50
MEANINGS = {"no_die": NO_DIE, "passed": PASS, "failed": FAIL, "untested": UNKNOWN}
USUAL_MARKS = {"no_die": ". _-", "passed": "Pp", "failed": "XxFf", "untested": "?"}
LABEL = re.compile(r"[#\s]*(lot|wafer)(?:[ _]?(?:id|no|number|name))?\s*[:=\s]\s*(?!map\b)(\S+)\s*", re.IGNORECASE)
# A comment, `key: value`, or a line with a word in it. Runs such as PPFP are no words.
_HEADING = re.compile(rf"\s*#\s*[^#.\s]*[A-Za-z]{{2}}.*|.*[:=].*|.*[A-Za-z][aeiu][a-z].*|{CODE_FENCE}.*")
_RULE = re.compile(r"\s*([-_])(?: ?\1){2,}\s*")
LEAST_COUNTED = 3  # bins in a shorter run count up or down by chance
WIDEST_ROW_NUMBER = 4


class Grid(NamedTuple):
    lot: str | None
    name: str | None
    line: int
    rows: list[str]


def looks_like_grid(path: Path) -> bool:
    """A table has separators, even below its title and header."""
    stripped = (line.strip() for line in first_lines(path, LINES_LOOKED_AT))
    lines = [line for line in stripped if line and not _HEADING.fullmatch(line)]
    return bool(lines) and not any(re.search(r"[,;|\t]", line) for line in lines)


def read_grids(path: Path, marks: GridMarks, pass_bins: Sequence[int]) -> Dies:
    """x counts columns from 0 at the left, and y counts rows from 0 at the top."""
    remarks = Remarks()
    grids = [_without_spacing(path, grid) for grid in _grids(path, remarks)]
    if not grids:
        raise UserError(f"{path} has no grid of dies. Draw each row of the wafer on a line, as in ..11X1..")
    legend = _legend(grids, marks, pass_bins)
    parts = []
    for number, grid in enumerate(grids, 1):
        cells = _cells(path, grid, legend)
        rows, columns = np.nonzero(cells)
        name = grid.name or (path.name if len(grids) == 1 else f"{path.name}:{number}")
        wafer = Wafer(grid.lot, name, grid.line)
        parts.append(Dies([wafer], np.zeros(len(rows), np.int64), np.stack([columns, rows], 1), cells[cells > 0], []))
    used = set("".join(row for grid in grids for row in grid.rows))
    meanings = {name: "".join(sorted(mark for mark in used if legend[mark] == cell)) for name, cell in MEANINGS.items()}
    read_as = ", ".join(f"{name}={found!r}" for name, found in meanings.items() if found)
    return joined(parts, [*remarks.notes(), f"The grid's characters are read as {read_as} (env.grid)."])


def _grids(path: Path, remarks: Remarks) -> Iterator[Grid]:
    """An empty line or a heading ends a grid. A lot's name holds until another is given."""
    labels: dict[str, str] = {}
    rows: list[str] = []
    lines = read_text(path, MAX_MEGABYTES).split("\n")
    drawn = [text for text in lines if not (LABEL.fullmatch(text) or _HEADING.fullmatch(text) or _RULE.fullmatch(text))]
    marks = set("".join(drawn))
    for line, text in enumerate([*lines, ""], 1):
        label, rule = LABEL.fullmatch(text), _RULE.fullmatch(text)
        # A line of dashes is a row without dies only where other rows mark empty places with dashes too.
        is_heading = _HEADING.fullmatch(text) or (rule and rule[1] not in marks)
        if text.strip() and not label and not is_heading:
            rows.append(text.rstrip())
            continue
        if len(rows) == 1:
            raise UserError(
                f"{path}, line {line - 1}: {shortened(rows[0])!r} stands alone, and a wafer has several rows. "
                "Remove empty lines within a wafer, and start a comment with # and a word."
            )
        if rows:
            yield Grid(labels.get("lot"), labels.pop("wafer", None), line - len(rows), rows)
            rows = []
        if label:
            labels[label[1].lower()] = label[2]
        elif text.strip():
            remarks.add("skipped as a heading", line)
    if "wafer" in labels:
        raise UserError(f"{path}: no grid follows the name of wafer {labels['wafer']}. Put each name above its grid.")


def _refuse_numbering(path: Path, grid: Grid) -> None:
    """Digits are bins, so the numbers of rows and columns would pass for dies."""
    cure = "Remove the numbers: a grid holds only dies, and x and y count from 0 at its top left."
    for line, row in enumerate(grid.rows, grid.line):
        if _counts(row.split()) or _counts(list(row.strip())):
            raise UserError(f"{path}, line {line}: {shortened(row.strip())!r} seems to number the columns. {cure}")
    margins = [[row.split()[end] for row in grid.rows] for end in (0, -1)]
    for width in range(1, WIDEST_ROW_NUMBER + 1):
        margins += [[row[:width].strip() for row in grid.rows], [row[-width:].strip() for row in grid.rows]]
    if any(map(_counts, margins)):
        raise UserError(f"{path}, line {grid.line}: the rows from here on seem to be numbered. {cure}")


def _counts(labels: Sequence[str]) -> bool:
    """Whether these count up or down. A ruler shows only the last digits, so 0 may follow 9."""
    if len(labels) < LEAST_COUNTED or not all(label.isdecimal() for label in labels):
        return False
    steps = {(int(later[-1]) - int(earlier[-1])) % 10 for earlier, later in pairwise(labels)}
    return steps in ({1}, {9}) and max(map(len, labels)) <= WIDEST_ROW_NUMBER


def _without_spacing(path: Path, grid: Grid) -> Grid:
    """Dies may have a space between them. Other spaces stand for no die, and only then may rows differ in length."""
    _refuse_numbering(path, grid)
    indent = min(len(row) - len(row.lstrip()) for row in grid.rows)
    rows = [row[indent:] for row in grid.rows]
    is_spaced = [not row[1::2].strip() for row in rows]
    if all(is_spaced):
        rows = [row[::2] for row in rows]
    elif is_spaced[0] and re.search(r"\S \S \S", rows[0]):
        odd = is_spaced.index(False)
        raise _no_row(path, grid, odd, f"is not spaced as line {grid.line} is")
    elif re.search(r"\S \S+ \S", rows[0]):
        raise UserError(
            f"{path}, line {grid.line}: a grid has one character for each die. For longer codes, give a table with "
            "the columns x, y and bin."
        )
    width = max(map(len, rows))
    edges = (0, len(rows) - 1)
    has_marked_corner = any(rows[edge][0] in USUAL_MARKS["no_die"].replace(" ", "") for edge in edges)
    uses_spaces = any(" " in row for row in rows) and not has_marked_corner
    for index, row in enumerate(rows):
        # A wafer is narrowest at its top and bottom, so a short line that starts at the left there is something else.
        may_be_short = uses_spaces and (row[0] == " " or index not in edges)
        if len(row) < width and not may_be_short:
            widest = grid.line + list(map(len, rows)).index(width)
            raise _no_row(path, grid, index, f"has {len(row)} places, but line {widest} has {width}")
        if " " in row and not uses_spaces:
            raise _no_row(path, grid, index, "has a space, though the grid marks its empty places")
    return grid._replace(rows=[row.ljust(width) for row in rows])


def _no_row(path: Path, grid: Grid, index: int, fault: str) -> UserError:
    return UserError(
        f"{path}, line {grid.line + index} {fault}. Give every row of a wafer the same number of places, with a dot "
        "where there is no die. Remove any line that is not a row, such as a legend."
    )


def _legend(grids: Sequence[Grid], marks: GridMarks, pass_bins: Sequence[int]) -> dict[str, int]:
    """Digits are bins. What 0 means differs from tester to tester, so it has a meaning only where the file shows it."""
    legend = {mark: MEANINGS[name] for name, usual in USUAL_MARKS.items() for mark in usual}
    legend |= {str(digit): FAIL for digit in range(1, 10)} | {str(digit): PASS for digit in pass_bins}
    used = set("".join(row for grid in grids for row in grid.rows))
    corners = {grid.rows[row][column] for grid in grids for row in (0, -1) for column in (0, -1)}
    if "0" not in legend and corners == {"0"} and used.isdisjoint(USUAL_MARKS["no_die"]):
        legend["0"] = NO_DIE
        if max(used) == "3":  # a bin, or not probed as in an npz file
            del legend["3"]
    return legend | {mark: MEANINGS[name] for name, given in marks for mark in given or ""}


def _cells(path: Path, grid: Grid, legend: dict[str, int]) -> np.ndarray:
    for line, row in enumerate(grid.rows, grid.line):
        if unknown := next((mark for mark in row if mark not in legend), None):
            raise UserError(
                f"{path}, line {line}, place {row.index(unknown) + 1}: {unknown!r} has no sure meaning in a grid. "
                f"Say what it means, as in 'env.grid.failed={unknown}', or with env.grid.passed, .untested or .no_die."
            )
    cells = np.array([[legend[mark] for mark in row] for row in grid.rows], np.uint8)
    if not cells.any():
        raise UserError(f"{path}, line {grid.line}: the grid has no die. Check env.grid.")
    return cells
