"""The lines of `sacct --parsable2`. It never quotes, so free text may hold the separator or a line break."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

from allot.data.job_table import GPUS
from allot.data.rows import CODE_FENCE, Remarks, Row
from allot.data.settings import JobLogSettings
from allot.data.sheets import MAX_HEADER_LINE, Sheet, sheet_of
from allot.data.text import MAX_LINE_CHARACTERS, MAX_MEGABYTES, counted, name_key, open_text, read_lines
from allot.errors import UserError

COMMAND = (
    "TZ=UTC SLURM_TIME_FORMAT=standard sacct --allusers --allocations --duplicates --parsable2 --starttime=2024-01-01 "
    "--format=JobID,User,Account,Partition,State,Submit,Eligible,Start,End,Elapsed,Timelimit,NCPUS,ReqTRES,AllocTRES"
)
RESOURCE_LISTS = ("alloctres", "reqtres", "allocgres", "reqgres")
_IDS = {"jobid", "jobidraw"}
_SLURM_NAMES = {"ncpus", "alloccpus", "reqcpus", "nnodes", "elapsedraw"}
_FREE_TEXT = {"jobname", "comment", "admincomment", "systemcomment", "constraints", "workdir", "submitline", "extra"}
_SEPARATOR = re.compile(r"[A-Za-z][A-Za-z _-]*([^\w -]+) *[A-Za-z]")
_JOB_ID = re.compile(r"[0-9]+(?:[_+][0-9]+|_\[.*)?(\.[\w+.-]+)?")
_TIME = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}.[0-9:]+|[0-9]{9,10}")
_FOR_THE_EYE = re.compile(r"-{3,}(?: -{3,})+\s*")
_JSON = re.compile(r'[\s\[]*\{\s*"')
_RECORD = re.compile(r"[0-9].*[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:")


def are_sacct_fields(names: Sequence[str], separator: str) -> bool:
    """A CSV file of other origin may share a name or two with sacct, but not its spelling of them."""
    keys, spelt = set(map(name_key, names)), {name.lower() for name in names}
    if len(names) < 2 or keys.intersection(map(name_key, [*GPUS.names, *GPUS.fallbacks])):
        return False
    is_spelt_alike = spelt & _IDS and spelt & _SLURM_NAMES and (separator == "|" or "submit" in spelt)
    return bool(keys.intersection(RESOURCE_LISTS) or is_spelt_alike)


def refuse_json(path: Path) -> None:
    """Its layout changes with nearly every release of Slurm, while that of --parsable2 does not."""
    with open_text(path, MAX_MEGABYTES) as stream:
        start = stream.read(MAX_LINE_CHARACTERS)
    if _JSON.match(start):
        raise UserError(
            f"{path} is JSON, which is read only with a job on each line and a name that ends in .jsonl. "
            f"In place of sacct --json, use: {COMMAND}"
        )


def read_output(path: Path, head: Sequence[str], settings: JobLogSettings) -> Sheet | None:
    """None unless this is sacct's own output. What a spreadsheet saved of it is quoted, and read as any table."""
    if any(_FOR_THE_EYE.fullmatch(line) for line in head[:5]) and any("JobID" in line for line in head[:5]):
        raise UserError(f"{path} is sacct's table for the eye, which cuts long values short. Use: {COMMAND}")
    if settings.fields:
        separator = settings.separator or "|"
        return _Output(path, _names_of_fields(path, head, settings.fields, separator), separator, 0).read()
    for number, line in enumerate(head[:MAX_HEADER_LINE], 1):
        if found := _SEPARATOR.match(line.strip()):
            separator = settings.separator or found[1]
            names = [name.strip() for name in line.split(separator)]
            if are_sacct_fields(names, separator):
                is_quoted = separator == "," or '"' in line
                return None if is_quoted else _Output(path, names, separator, number).read()
    if settings.separator or (head and _RECORD.match(head[0])):
        raise UserError(
            f"{path} has no header of sacct's. If it is sacct's output, name its fields, as in "
            "'env.fields=[JobID,Submit,Elapsed,Timelimit,AllocTRES]', and set env.separator unless that is |. "
            "CSV needs a header, and no env.separator."
        )
    return None


def _names_of_fields(path: Path, head: Sequence[str], fields: Sequence[str], separator: str) -> list[str]:
    """`fields` names the leading fields; a number among them skips so many. Those not named get ""."""
    names = [name for field in fields for name in ([""] * int(field) if field.isdecimal() else [field.split("%")[0]])]
    widths = Counter(sorted(line.count(separator) + 1 for line in head if _TIME.search(line)))
    width = max(widths, key=widths.__getitem__, default=len(names))
    if width < len(names):
        raise UserError(
            f"env.fields covers {len(names)} fields, but the lines of {path} have {width} when split at "
            f"{separator!r}. Check env.fields and env.separator."
        )
    return names + [""] * (width - len(names))


class _Output:
    def __init__(self, path: Path, names: list[str], separator: str, header_line: int) -> None:
        self.path, self.names, self.separator = path, names, separator
        self.header_line = header_line  # 0 without a header
        self.remarks = Remarks()
        keys = [name_key(name) for name in names]
        self.id_at = next((at for at, key in enumerate(keys) if key in _IDS), 0)
        self.submit_at = keys.index("submit") if "submit" in keys else None
        self.free_text = [at for at, key in enumerate(keys) if key in _FREE_TEXT or not key]
        # With --parsable, a line ends in a separator, which is no field.
        last_field = max(at for at, key in enumerate(keys) if key or not header_line)
        self.ends_in_free_text = last_field in self.free_text

    def read(self) -> Sheet:
        return replace(sheet_of(self.path, self.names, self._rows(), self.remarks), separator=self.separator)

    def _rows(self) -> Iterator[Row]:
        lines = enumerate(read_lines(self.path), 1)
        for number, line in islice(lines, self.header_line):
            if number < self.header_line and name_key(line):
                self.remarks.add("skipped above the header", number)
        width, id_at = len(self.names), self.id_at
        for number, line in lines:
            row = line.rstrip("\n").split(self.separator)
            if len(row) == width and row[id_at][:1].isdigit():
                yield number, row
            elif not self._is_no_job(row, number):
                yield number, self._fitted(self._completed(row, lines), number)

    def _is_no_job(self, row: list[str], number: int) -> bool:
        cells = [cell.strip() for cell in row]
        if not any(cells) or cells[0] == CODE_FENCE:
            return True
        if not any(cell[:1].isdigit() for cell in cells) and _IDS.intersection(map(name_key, cells)):
            if self.header_line and name_key("".join(cells)) != name_key("".join(self.names)):
                raise UserError(
                    f"{self.path}, line {number} is a header with other fields. Join only dumps that agree."
                )
            self.remarks.add("skipped as a header", number)
        elif cells[0].startswith(("#", "sacct: ")) and len(cells) < len(self.names):
            self.remarks.add("skipped as a comment or a message from sacct", number)
        elif self.ends_in_free_text and not self._starts_a_job(cells):
            self.remarks.add("skipped as more free text of the job above", number)
        else:
            return False
        return True

    def _starts_a_job(self, cells: list[str]) -> bool:
        has_id = len(cells) > self.id_at + 1 and _JOB_ID.fullmatch(cells[self.id_at])
        return bool(has_id or any(map(_TIME.fullmatch, cells[1:])))

    def _completed(self, row: list[str], lines: Iterator[tuple[int, str]]) -> list[str]:
        """The row with the lines that follow, if it breaks off in free text before fields that have a name."""
        while len(row) - 1 in self.free_text and any(self.names[len(row) :]):
            _, line = next(lines, (0, None))
            more = [] if line is None else line.rstrip("\n").split(self.separator)
            if not more or (len(more) >= len(self.names) and _JOB_ID.fullmatch(more[self.id_at])):
                break  # the row was cut short, which the caller refuses
            row = [*row[:-1], f"{row[-1]} {more[0]}", *more[1:]]
        return row

    def _fitted(self, row: list[str], number: int) -> list[str]:
        """The row with its surplus pieces put back into the field of free text that held the separator."""
        width = len(self.names)
        surplus = len(row) - width
        if surplus <= 0 and not any(self.names[len(row) :]):
            return row + [""] * -surplus
        readings = {}
        for at in self.free_text if surplus > 0 else ():
            joined = [*row[:at], self.separator.join(row[at : at + surplus + 1]), *row[at + surplus + 1 :]]
            if self.submit_at is None or _TIME.fullmatch(joined[self.submit_at]):
                readings[tuple(cell for at, cell in enumerate(joined) if at not in self.free_text)] = joined
        if len(readings) == 1:
            return readings.popitem()[1]
        if surplus > 0 and not readings and not "".join(row[width:]).strip():
            return row[:width]
        raise UserError(
            f"{self.path}, line {number} has {counted(len(row), 'field')}, not {width}. Is it cut short, or does a "
            f"field hold a line break or {self.separator!r}? This leaves out all free text: {COMMAND}"
        )
