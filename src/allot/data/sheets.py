"""Every cell of a table as text, from CSV and its kin, JSON Lines, Parquet or a workbook."""

import csv
from array import array
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from allot.data.columns import Column
from allot.data.documents import MAX_JSON_MEGABYTES, NumberedDict, read_documents
from allot.data.formats import JSON_LINES_SUFFIXES
from allot.data.json_lines import read_flat_objects
from allot.data.rows import CODE_FENCE, SEPARATORS, Remarks, Row, as_text, csv_rows, reading, workbook_rows
from allot.data.text import (
    MAX_MEGABYTES,
    check_rows,
    check_size,
    first_lines,
    format_suffix,
    name_key,
    read_lines,
    read_text,
    shortened,
)
from allot.errors import UserError

MAX_HEADER_LINE = 50
MAX_JSON_KEYS = 1_000
_BATCH_ROWS = 2_000  # so few that their Python strings stay in the cache
_MIDNIGHT = " 00:00:00"


@dataclass(frozen=True)
class Sheet:
    path: Path
    header: list[str]
    cells: list[pd.Series]  # one for each name of the header, without the spaces around them
    lines: np.ndarray  # in a workbook or a Parquet file, the number of each row
    notes: list[str]
    separator: str = ","

    def column(self, position: int) -> Column:
        return Column(self.path, self.header[position], self.cells[position], self.lines, self.separator)

    def positions(self, name: str) -> list[int]:
        """Where the name stands in the header, whatever its case, spaces and punctuation."""
        return [position for position, written in enumerate(self.header) if name_key(written) == name_key(name)]

    def keep(self, rows: np.ndarray) -> Self:
        return replace(self, cells=[cells[rows].reset_index(drop=True) for cells in self.cells], lines=self.lines[rows])

    def listed_columns(self) -> str:
        return f"Its columns are: {shortened(', '.join(filter(None, self.header)), 400)}."


def read_sheet(path: Path, known_names: Collection[str]) -> Sheet:
    """The header is the line with the most of `known_names`, so a title may stand above it."""
    known, suffix = set(map(name_key, known_names)), format_suffix(path)
    if suffix in JSON_LINES_SUFFIXES:
        sheet = _read_json_lines(path)
    elif suffix == ".parquet":
        sheet = _read_parquet(path)
    elif suffix == ".xlsx":
        sheet = _read_workbook(path, known)
    else:
        sheet = _read_csv(path, known)
    if not len(sheet.lines):
        raise UserError(f"{path} has no rows below its header.")
    return sheet


def sheet_of(path: Path, header: list[str], rows: Iterator[Row], remarks: Remarks) -> Sheet:
    """The rows are as wide as the header, and add to `remarks` as they are read."""
    lines = array("q")
    batches: list[list[pa.Array]] = [[] for _ in header]
    for first_row in rows:
        cells: list[str] = []
        for line, row in chain([first_row], islice(rows, _BATCH_ROWS)):
            lines.append(line)
            cells += row
        for position, column in enumerate(batches):
            column.append(pc.utf8_trim_whitespace(pa.array(cells[position :: len(header)], pa.large_string())))
    columns = [pd.Series(pa.chunked_array(column, pa.large_string()), dtype="str") for column in batches]
    return Sheet(path, header, columns, np.asarray(lines), remarks.notes())


def _read_csv(path: Path, known: set[str]) -> Sheet:
    head, remarks = first_lines(path, MAX_HEADER_LINE), Remarks()
    best, start, separator = (0, 0), 0, ","
    for index in range(len(head)):
        for candidate in SEPARATORS:
            if (score := _header_score(_first_record(head[index:], candidate), known)) > best:
                best, start, separator = score, index, candidate
    if best == (0, 0):
        raise UserError(f"{path} is empty, or has no header in its first {MAX_HEADER_LINE} lines.")
    for line, text in enumerate(head[:start], 1):
        if name_key(text):
            remarks.add("skipped above the header", line)
    rows = csv_rows(path, islice(read_lines(path), start, None), separator, start + 1)
    header = _names(next(rows)[1])
    return replace(sheet_of(path, header, _body(path, header, rows, remarks), remarks), separator=separator)


def _first_record(lines: Sequence[str], separator: str) -> list[str]:
    try:
        return next(csv.reader(lines, delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return []


def _read_workbook(path: Path, known: set[str]) -> Sheet:
    sheets, remarks = workbook_rows(path), Remarks()
    heads = {title: list(islice(rows, MAX_HEADER_LINE)) for title, rows in sheets.items()}
    scores = {title: [_header_score(row, known) for _, row in head] for title, head in heads.items()}
    best = max(chain([(0, 0)], *scores.values()))
    if best == (0, 0):
        raise UserError(f"{path} is empty, or has no header in its first {MAX_HEADER_LINE} rows.")
    title, *rivals = (title for title in sheets if best in scores[title])
    if rivals and best[0]:
        raise UserError(f"{path}: the sheets {title} and {rivals[0]} could both be the table. Keep one, or hide one.")
    head, start = heads[title], scores[title].index(best)
    for line, row in head[:start]:
        if any(row):
            remarks.add("skipped above the header", line)
    header = _names(head[start][1])
    # A workbook does not store the empty cells that end a row.
    rows = ((line, row + [""] * (len(header) - len(row))) for line, row in chain(head[start + 1 :], sheets[title]))
    sheet = sheet_of(path, header, _body(path, header, rows, remarks), remarks)
    others = ", ".join(other for other in sheets if other != title)
    notes = [f"The sheet {title} is read, and not {shortened(others, 200)}."] if others else []
    return replace(sheet, cells=list(map(_bare_dates, sheet.cells)), notes=notes + sheet.notes)


def _bare_dates(cells: pd.Series) -> pd.Series:
    """A workbook stores a date as its midnight. If a column has no other time, it has just dates."""
    return (
        cells.str.removesuffix(_MIDNIGHT) if (cells.str.endswith(_MIDNIGHT) == cells.str.contains(":")).all() else cells
    )


def _names(cells: Sequence[str]) -> list[str]:
    names = [" ".join(cell.split()) for cell in cells]
    while names and not names[-1]:
        names.pop()
    return names


def _header_score(cells: Sequence[str], known: set[str]) -> tuple[int, int]:
    """The known names among the cells; with none known, the number of cells."""
    recognised = len(known.intersection(map(name_key, cells)))
    return recognised, 0 if recognised else len(_names(cells))


def _body(path: Path, header: list[str], rows: Iterator[Row], remarks: Remarks) -> Iterator[Row]:
    """The rows that hold data, each as wide as the header."""
    width = len(header)
    for line, row in rows:
        if len(row) == width and row[0] != header[0] and row[0][:1].isalnum():
            yield line, row  # nearly every row, so it skips the checks below
            continue
        cells = [cell.strip() for cell in row]
        if not any(cells) or cells[0] == CODE_FENCE:
            continue
        has_hash = cells[0].startswith("#") and not cells[0][1:2].isdigit()
        fills_a_row = len(cells) >= width and any(cells[1:]) and not any(cells[width:])
        if has_hash and not fills_a_row:
            remarks.add("skipped as a comment", line)
        elif _names(cells) == header:
            remarks.add("skipped as a repeat of the header", line)
        elif any(cells[width:]):
            raise UserError(
                f"{path}, line {line} has {len(cells)} cells, but the header has {width}. "
                "Put quotation marks around a cell that contains the separator."
            )
        else:
            if has_hash:
                remarks.add("with a leading # read as data, for having a cell in each column", line)
            if len(cells) < width:
                remarks.add("shorter than the header, with the last cells taken as empty", line)
            yield line, cells[:width] + [""] * (width - len(cells))


def _read_json_lines(path: Path) -> Sheet:
    if flat := read_flat_objects(read_text(path, MAX_JSON_MEGABYTES), MAX_JSON_KEYS):
        cells, lines = flat
        return Sheet(path, list(cells), list(cells.values()), lines, [])
    records = read_documents(path)
    if not records or not all(isinstance(record, NumberedDict) for record in records):
        raise UserError(f'{path} needs one object on each line, as in {{"id": "a", "size": 2}}.')
    keys = list(dict.fromkeys(chain.from_iterable(records)))
    if len(keys) > MAX_JSON_KEYS:
        raise UserError(f"{path} has {len(keys):,} different keys; the limit is {MAX_JSON_KEYS:,}.")
    rows = ((record.line, [as_text(record.get(key)) for key in keys]) for record in records)
    return sheet_of(path, list(map(as_text, keys)), rows, Remarks())


def _read_parquet(path: Path) -> Sheet:
    import pyarrow.parquet  # slow to import

    with reading(path, "Parquet"):
        check_size(path, path.stat().st_size, MAX_MEGABYTES)
        check_rows(path, pyarrow.parquet.read_metadata(path).num_rows)
        frame = pd.read_parquet(path, dtype_backend="numpy_nullable")
    frame = frame.reset_index(drop=not any(frame.index.names), allow_duplicates=True)
    stored = [values.map(as_text) if values.dtype == object else values for _, values in frame.items()]
    cells = [values.astype("str").fillna("").str.strip() for values in stored]
    return Sheet(path, list(map(str, frame.columns)), cells, np.arange(len(frame)) + 1, [])
