"""The lines of `sacct --parsable2` as columns of text, without the job steps."""

import csv
import re
from array import array
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from allot.data.job_logs import GPU_NAMES
from allot.data.tables import CODE_FENCE, MAX_HEADER_LINE, MAX_MEGABYTES, Table, collect_columns, lines_of
from allot.data.text import counted, name_key, open_text
from allot.errors import UserError

COMMAND = (
    "TZ=UTC sacct --allusers --allocations --duplicates --parsable2 --starttime=2024-01-01 "
    "--format=JobID,Partition,Submit,Start,End,Elapsed,Timelimit,NCPUS,ReqTRES,AllocTRES"
)
_IDS = {"jobid", "jobidraw"}
_RESOURCE_LISTS = {"alloctres", "reqtres", "allocgres", "reqgres"}
_SLURM_NAMES = {"ncpus", "alloccpus", "reqcpus", "nnodes", "elapsedraw"}
_FREE_TEXT = {
    "jobname",
    "comment",
    "admincomment",
    "systemcomment",
    "constraints",
    "workdir",
    "submitline",
    "extra",
    "",
}
_SEPARATOR = re.compile(r"[A-Za-z][A-Za-z _-]*([^\w -]+) *[A-Za-z]")
_JOB_ID = re.compile(r"[0-9]+(?:[_+][0-9]+|_\[.*)?(\.[\w+.-]+)?")
_SUBMIT_TIME = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}.[0-9:]+|[0-9]{9,10}")


@dataclass(frozen=True)
class Layout:
    names: list[str]  # of every field in a line; "" for one that the user did not name
    separator: str
    header_line: int = 0  # 0 without a header
    quoted: bool = False  # sacct never quotes, but a spreadsheet that saved its output does


def layout_of_header(first_lines: Sequence[str], separator: str | None) -> Layout | None:
    """None unless one of the lines is a header that sacct would write."""
    for number, line in enumerate(first_lines[:MAX_HEADER_LINE], 1):
        bare = line.replace('"', "").strip()
        if not (found := _SEPARATOR.match(bare)):
            continue
        between = separator or found[1]
        names = [name.strip() for name in bare.split(between)]
        if _are_sacct_fields(names, between):
            return Layout(names, between, number, quoted=between == "," or '"' in line)
    return None


def _are_sacct_fields(names: Sequence[str], separator: str) -> bool:
    """A CSV file of other origin may share a name or two with sacct, but not its spelling of them."""
    keys, spelt = set(map(name_key, names)), {name.lower() for name in names}
    if len(names) < 2 or keys.intersection(map(name_key, GPU_NAMES)):
        return False
    is_spelt_alike = spelt & _IDS and spelt & _SLURM_NAMES and (separator == "|" or "submit" in spelt)
    return bool(keys & _RESOURCE_LISTS or is_spelt_alike)


def layout_of_fields(path: Path, first_lines: Sequence[str], fields: Sequence[str], separator: str) -> Layout:
    """`fields` names the leading fields; a number among them skips so many."""
    names = [name for field in fields for name in ([""] * int(field) if field.isdecimal() else [field.split("%")[0]])]
    widths = Counter(sorted(line.count(separator) + 1 for line in first_lines if line.strip()))
    width = max(widths, key=widths.__getitem__, default=len(names))
    if width < len(names):
        raise UserError(
            f"env.fields covers {len(names)} fields, but the lines of {path} have {width} when split at "
            f"{separator!r}. Check env.fields and env.separator."
        )
    return Layout(names + [""] * (width - len(names)), separator)


def read_jobs(path: Path, layout: Layout, positions: Mapping[str, int]) -> Table:
    body = _Body(path, layout, positions)
    with open_text(path, MAX_MEGABYTES) as stream:
        columns = collect_columns(path, body.rows(lines_of(path, stream)), body.lines, layout.names, positions, ",")
    if not columns:
        raise UserError(f"{path} has no jobs. Without --starttime and --allusers, sacct shows only your own of today.")
    notes = [f"{counted(count, 'line')} skipped: {what}." for what, count in body.skipped.items()]
    return Table(layout.names, columns, columns["arrival"].lines, notes)


class _Body:
    def __init__(self, path: Path, layout: Layout, positions: Mapping[str, int]) -> None:
        self.path, self.layout, self.positions = path, layout, positions
        self.lines = array("q")
        self.skipped = Counter[str]()
        keys = [name_key(name) for name in layout.names]
        self._id_at = positions.get("job_id", next((at for at, key in enumerate(keys) if key in _IDS), None))
        self._free_text = [at for at, key in enumerate(keys) if key in _FREE_TEXT]

    def rows(self, stream: Iterator[str]) -> Iterator[list[str]]:
        names, separator, id_at = self.layout.names, self.layout.separator, self._id_at
        if above := sum(bool(name_key(line)) for line in islice(stream, max(self.layout.header_line - 1, 0))):
            self.skipped["text above the header"] = above
        for number, line in enumerate(stream, max(self.layout.header_line, 1)):
            row = self._unquoted(line, number) if self.layout.quoted else line.rstrip("\n").split(separator)
            if len(row) != len(names) or not row[id_at or 0][:1].isdigit():
                if self._is_no_job(row, number):
                    continue
                row = self._fitted(row, number)
            if id_at is not None and "." in row[id_at] and _JOB_ID.fullmatch(row[id_at].strip()):
                self.skipped["job steps, which are parts of their jobs"] += 1
            else:
                self.lines.append(number)
                yield row

    def _unquoted(self, line: str, number: int) -> list[str]:
        try:
            return next(csv.reader([line], delimiter=self.layout.separator[0], skipinitialspace=True))
        except csv.Error as error:
            raise UserError(f"{self.path}, line {number}: {error}. Is a quotation mark out of place?") from None

    def _is_no_job(self, row: list[str], number: int) -> bool:
        cells = [cell.strip() for cell in row]
        if number == self.layout.header_line or not any(cells) or cells[0] == CODE_FENCE:
            return True
        if not any(cell[:1].isdigit() for cell in cells) and _IDS.intersection(map(name_key, cells)):
            if self.layout.header_line and name_key("".join(cells)) != name_key("".join(self.layout.names)):
                raise UserError(
                    f"{self.path}, line {number} is a header with other fields. Join only dumps that agree."
                )
            self.skipped["a header"] += 1
        elif cells[0].startswith(("#", "sacct: ")) and len(cells) < len(self.layout.names):
            self.skipped["a comment or a message from sacct"] += 1
        else:
            return False
        return True

    def _fitted(self, row: list[str], number: int) -> list[str]:
        """The row with its surplus pieces put back into the field of free text that held the separator."""
        width, separator = len(self.layout.names), self.layout.separator
        surplus = len(row) - width
        if surplus == 0 or (surplus < 0 and not any(self.layout.names[len(row) :])):
            return row
        readings = {}
        for at in self._free_text if surplus > 0 else ():
            joined = [*row[:at], separator.join(row[at : at + surplus + 1]), *row[at + surplus + 1 :]]
            if _SUBMIT_TIME.fullmatch(joined[self.positions["arrival"]]):
                readings[tuple(joined[position] for position in self.positions.values())] = joined
        if len(readings) == 1:
            return readings.popitem()[1]
        if surplus > 0 and not readings and not "".join(row[width:]).strip():
            return row
        raise UserError(
            f"{self.path}, line {number} has {counted(len(row), 'field')}, not {width}. Is it cut short, or does a "
            f"field hold a line break or {separator!r}? This leaves out all free text: {COMMAND}"
        )
