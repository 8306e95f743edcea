"""The Standard Workload Format of the Parallel Workloads Archive: 18 numbers a job, with -1 for unknown."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from zoneinfo import available_timezones

import numpy as np
import pandas as pd

from allot.data.clock import Clock
from allot.data.columns import Column
from allot.data.durations import MAX_SECONDS
from allot.data.jobs import SUMMED_UP, Jobs, join_pieces, with_distinct_ids
from allot.data.labels import Where, read_labels
from allot.data.numbers import as_floats
from allot.data.rows import Remarks, Row
from allot.data.settings import JobLogSettings
from allot.data.sheets import Sheet, sheet_of
from allot.data.text import counted, format_suffix, name_key, read_lines
from allot.errors import UserError

FIELDS = [
    *("job", "submit", "wait", "run", "processors", "cpu_time", "memory"),
    *("requested_processors", "requested_time", "requested_memory", "status"),
    *("user", "group", "executable", "queue", "partition", "preceding_job", "think_time"),
]
_NUMBERS = ("submit", "wait", "run", "processors", "requested_processors", "requested_time", "status")
_PIECES = (2, 3, 4)  # statuses of the pieces of a job that was preempted
_NUMBER = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
_JOB_LINE = re.compile(rf"\s*(?:{_NUMBER}\s+){{5}}")
_HEADER_LINE = re.compile(r"\s*;\s*(MaxProcs|MaxNodes|UnixStartTime|TimeZoneString)\s*:\s*(\S.*)", re.IGNORECASE)
_POOL_SIZES = re.compile(  # 416 (64 352): all, and each partition
    r"([1-9][0-9]{0,2}(?:,[0-9]{3}){1,2}|[1-9][0-9]{0,8})(?:\.0)?\b(?![ .,'][0-9])(?:\s*\(([0-9 ,]{1,999})\))?"
)


def is_swf(path: Path, first_lines: Sequence[str]) -> bool:
    content = (line for line in first_lines if line.strip() and not line.lstrip().startswith((";", "#")))
    return format_suffix(path) == ".swf" or bool(_JOB_LINE.match(next(content, "")))


def read_swf(path: Path, settings: JobLogSettings) -> tuple[Jobs, Sheet]:
    header: dict[str, str] = {}
    remarks = Remarks()
    sheet = sheet_of(path, FIELDS, _rows(path, header, remarks), remarks)
    if not len(sheet.lines):
        raise UserError(f"{path} has no jobs. Each needs a line of {len(FIELDS)} numbers.")
    numbers = {name: _known_numbers(sheet.column(FIELDS.index(name))) for name in _NUMBERS}
    ids = sheet.column(FIELDS.index("job")).cells
    jobs = Jobs(
        path=path,
        ids=ids,
        lines=sheet.lines,
        submit=numbers["submit"],
        start=numbers["submit"] + numbers["wait"],
        run=numbers["run"],
        limit=numbers["requested_time"],
        sizes={"processors": np.fmax(numbers["processors"], numbers["requested_processors"])},
        labels={label: values.mask(values == "-1", "") for label, values in read_labels(sheet).items()},
        clock=_clock(header, settings.time_zone),
        left_out={},
        notes=[
            *sheet.notes,
            "Read as the Standard Workload Format. Size is the larger of allocated and requested processors.",
        ],
        stated_processors=_stated_processors(header, settings.where or {}),
    )

    # A preempted job has a line for each piece. It may also have one that sums them up.
    is_piece = np.isin(numbers["status"], _PIECES)
    summed_up = is_piece & ids.isin(ids[~is_piece]).to_numpy() if is_piece.any() else is_piece
    job_of_row = np.full(len(ids), -1)
    job_of_row[is_piece & ~summed_up] = pd.factorize(ids[is_piece & ~summed_up])[0]
    jobs = join_pieces(jobs, job_of_row).leaving_out({SUMMED_UP: summed_up})
    return with_distinct_ids(jobs.without_impossible_runs()), sheet


def _rows(path: Path, header: dict[str, str], remarks: Remarks) -> Iterator[Row]:
    """The jobs' fields. What the header says goes to `header`."""
    for number, line in enumerate(read_lines(path), 1):
        row = line.partition(";")[0].split()
        if not row or row[0][0] == "#":
            if found := _HEADER_LINE.match(line):
                header[found[1].lower()] = found[2].strip()
        elif len(row) == len(FIELDS):
            yield number, row
        elif len(row) > len(FIELDS):
            remarks.add(f"with fields past the {len(FIELDS)}th, which are not used", number)
            yield number, row[: len(FIELDS)]
        else:
            raise UserError(
                f"{path}, line {number} has {counted(len(row), 'field')}. The Standard Workload Format has "
                f"{len(FIELDS)} numbers a job, with spaces between them, and comments that start with a semicolon."
            )


def _known_numbers(column: Column) -> np.ndarray:
    column.refuse(~column.matches(_NUMBER), "is not a number. Write -1 where the value is unknown")
    numbers = as_floats(column.cells)
    column.refuse(numbers > MAX_SECONDS, f"is too large; the limit is {MAX_SECONDS:.0e}")
    return np.where(numbers < 0, np.nan, numbers)


def _clock(header: Mapping[str, str], zone: str | None) -> Clock:
    start = re.match("[0-9]{1,10}", header.get("unixstarttime", ""))
    if zone is None and header.get("timezonestring") and header["timezonestring"] in available_timezones():
        zone = header["timezonestring"]
    return Clock("seconds", float(start[0]) if start else None, zone)


def _stated_processors(header: Mapping[str, str], where: Where) -> int | None:
    """Those of the whole machine, or of the partitions that `where` keeps if the header gives each one's."""
    found = _POOL_SIZES.match(header.get("maxprocs", "")) or _POOL_SIZES.match(header.get("maxnodes", ""))
    if not found:
        return None
    sizes = found[2] or ""
    if "," in found[1]:
        sizes = sizes.replace(",", "")  # this header's commas separate thousands
    by_partition = {str(number): int(size) for number, size in enumerate(re.findall("[0-9]+", sizes), 1)}
    wanted = next((value for name, value in where.items() if name_key(name) == "partition"), [])
    partitions = {wanted} if isinstance(wanted, str) else set(wanted)
    if partitions and partitions <= by_partition.keys():
        return sum(by_partition[partition] for partition in partitions)
    return int(found[1].replace(",", ""))
