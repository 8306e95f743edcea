"""Dies from a text file that draws each wafer with a character for each die."""

import re
from collections.abc import Iterator, Sequence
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
_LABEL = re.compile(r"[#\s]*(lot|wafer)(?:[ _]?(?:id|no|number|name))?\s*[:=\s]\s*(?!map\b)(\S+)\s*", re.IGNORECASE)
# A comment, `key: value`, or a line with a word in it. Runs such as PPFP are no words.
_HEADING = re.compile(rf"\s*#\s*[^#.\s]*[A-Za-z]{{2}}.*|.*[:=].*|.*[A-Za-z][aeiu][a-z].*|{CODE_FENCE}.*")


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
    for line, text in enumerate([*read_text(path, MAX_MEGABYTES).split("\n"), ""], 1):
        label = _LABEL.fullmatch(text)
        if text.strip() and not label and not _HEADING.fullmatch(text):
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


def _without_spacing(path: Path, grid: Grid) -> Grid:
    """Dies may have a space between them. Other spaces stand for no die, and only then may rows differ in length."""
    indent = min(len(row) - len(row.lstrip()) for row in grid.rows)
    rows = [row[indent:] for row in grid.rows]
    if not any(row[1::2].strip() for row in rows):
        rows = [row[::2] for row in rows]
    elif any(re.search(r"\S \S+ \S", row) for row in rows[:1]):
        raise UserError(
            f"{path}, line {grid.line}: a grid has one character for each die. For longer codes, give a table with "
            "the columns x, y and bin."
        )
    width = max(map(len, rows))
    if not any(" " in row for row in rows):
        for line, row in enumerate(rows, grid.line):
            if len(row) != len(rows[0]):
                raise UserError(
                    f"{path}, line {line} has {len(row)} places, but line {grid.line} has {len(rows[0])}. "
                    "Give every row of a wafer the same number, with a dot where there is no die."
                )
    return grid._replace(rows=[row.ljust(width) for row in rows])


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
