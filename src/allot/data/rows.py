"""The rows of a CSV file or a workbook, as lists of text with the line on which each starts."""

import csv
import io
import re
import warnings
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from allot.data.text import MAX_MEGABYTES, check_rows, check_size, counted
from allot.errors import UserError

SEPARATORS = ",;\t|"
CODE_FENCE = "```"  # around a table that was copied from Markdown
_MERGED = re.compile(rb"""mergeCell ref=["']([A-Z]+)([0-9]+):[A-Z]+([0-9]+)""")

type Row = tuple[int, list[str]]


class Remarks:
    """An account of the lines that were not read as plain rows."""

    def __init__(self) -> None:
        self._counts: dict[str, int] = defaultdict(int)
        self._first_lines: dict[str, int] = {}

    def add(self, remark: str, line: int, count: int = 1) -> None:
        self._counts[remark] += count
        self._first_lines.setdefault(remark, line)

    def notes(self) -> list[str]:
        return [
            f"{counted(count, 'line')} {remark}, first on line {self._first_lines[remark]}."
            for remark, count in self._counts.items()
        ]


def csv_rows(path: Path, lines: Iterable[str], separator: str, first_line: int = 1) -> Iterator[Row]:
    # Unlike the parsers of pandas and pyarrow, this one tells each row's line and refuses a stray quotation mark.
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = first_line
    try:
        for cells in reader:
            next_line = first_line + reader.line_num
            if next_line > line + 1 and any(_swallowed_a_row(cell, separator, len(cells)) for cell in cells):
                raise csv.Error("a lone quotation mark takes the next line into its cell")
            yield line, cells
            line = next_line
    except csv.Error as error:
        raise UserError(f"{path}, line {line}: {error}. Is a quotation mark out of place?") from None


def _swallowed_a_row(cell: str, separator: str, width: int) -> bool:
    """Ditto marks in two rows are valid CSV: one cell that holds all that lies between them."""
    return cell.startswith(("\n", separator)) and "\n" in cell and cell.count(separator) >= max(width - 1, 2)


def workbook_rows(path: Path) -> dict[str, Iterator[Row]]:
    """The rows of each visible worksheet. Formulas give the values that were saved with them."""
    import openpyxl  # slow to import

    warnings.filterwarnings("ignore", module="openpyxl")  # they are about styles and other parts that are not read
    with reading(path, "an .xlsx workbook"):
        check_size(path, path.stat().st_size, MAX_MEGABYTES)
        content = io.BytesIO(path.read_bytes())  # so that no file stays open behind a sheet that is never read
        with zipfile.ZipFile(content) as archive:
            check_size(path, sum(member.file_size for member in archive.infolist()), MAX_MEGABYTES)
        workbook = openpyxl.load_workbook(content, read_only=True, data_only=True)
    return {sheet.title: _sheet_rows(path, sheet) for sheet in workbook.worksheets if sheet.sheet_state == "visible"}


def _sheet_rows(path: Path, sheet: Any) -> Iterator[Row]:
    sheet.reset_dimensions()  # some programs state them wrongly, which would cut rows off
    with reading(path, "an .xlsx workbook"):
        merged = _merged_downwards(sheet)
        reaching: dict[int, tuple[int, str]] = {}  # by position, the last line and the text of a merged cell
        for line, values in enumerate(sheet.iter_rows(values_only=True), 1):
            check_rows(path, line)
            cells = [as_text(value) for value in values]
            reaching = {position: each for position, each in reaching.items() if each[0] >= line}
            if any(cells):  # a row with nothing of its own only makes the one above it taller
                for position, (_, text) in reaching.items():
                    cells += [""] * (position + 1 - len(cells))
                    cells[position] = text
            for position, last in merged.get(line, []):
                reaching[position] = last, cells[position] if position < len(cells) else ""
            yield line, cells


def _merged_downwards(sheet: Any) -> dict[int, list[tuple[int, int]]]:
    """By first line, the position and last line of merged cells. A workbook stores their value only in the first."""
    from openpyxl.utils import column_index_from_string

    merged = defaultdict(list)
    with sheet._get_source() as source:  # openpyxl lists them only if it holds every cell in memory
        for letters, first, last in _MERGED.findall(source.read()):
            merged[int(first)].append((column_index_from_string(letters.decode()) - 1, int(last)))
    return merged


def as_text(value: Any) -> str:
    """A stored value as a CSV file would have it. A list, such as an item's dependencies, gets semicolons."""
    if value is None:
        return ""
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, Iterable) and not isinstance(value, str | Mapping):
        return ";".join(map(str, value))
    return str(value).encode(errors="replace").decode()  # JSON can hold half a surrogate pair, which Arrow cannot


@contextmanager
def reading(path: Path, format_name: str) -> Iterator[None]:
    """Libraries raise errors of many kinds for a damaged file."""
    try:
        yield
    except UserError:
        raise
    except Exception as error:
        reason = str(error).partition("\n")[0].rstrip(".")
        raise UserError(f"{path} cannot be read as {format_name}: {reason}. Export it again.") from None
