"""The Standard Workload Format of the Parallel Workloads Archive: 18 numbers a job, with -1 for unknown."""

import re
from array import array
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TextIO

import numpy as np

from allot.data.batch_jobs import BatchJobs, label_roles, labels_among, numbered_repeats
from allot.data.tables import MAX_MEGABYTES, Column, collect_columns, find_columns, lines_of
from allot.data.text import counted, open_text
from allot.data.times import MAX_SECONDS, Times
from allot.errors import UserError

FIELDS = [
    *("job", "submit", "wait", "run", "processors", "cpu_time", "memory"),
    *("requested_processors", "requested_time", "requested_memory", "status"),
    *("user", "group", "executable", "queue", "partition", "preceding_job", "think_time"),
]
LABELS = ["partition", "queue", "user", "group", "executable", "status"]
_NUMBERS = ("submit", "wait", "run", "processors", "requested_processors", "requested_time", "status")
_PARTIAL_RUNS = (2, 3, 4)  # statuses of the pieces of a job that was swapped out; another line sums them up
_NUMBER = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
_JOB_LINE = re.compile(rf"\s*(?:{_NUMBER}\s+){{5}}")
_POOL_SIZE = re.compile(r"\s*;\s*(MaxProcs|MaxNodes)\s*:\s*([1-9][0-9]{0,8})\b", re.IGNORECASE)


def is_swf(first_lines: Sequence[str]) -> bool:
    content = (line for line in first_lines if line.strip() and not line.lstrip().startswith((";", "#")))
    return bool(_JOB_LINE.match(next(content, "")))


def read_swf(path: Path, labels: Iterable[str]) -> BatchJobs:
    roles = {name: [name] for name in ("job", *_NUMBERS)}
    roles |= {role: names for role, names in label_roles(labels).items() if names[0].lower() in LABELS}
    lines, stated = array("q"), dict[str, int]()
    with open_text(path, MAX_MEGABYTES) as stream:
        rows = _rows(path, stream, lines, stated)
        columns = collect_columns(path, rows, lines, FIELDS, find_columns(path, FIELDS, roles, {}), " ")
    if not columns:
        raise UserError(f"{path} has no jobs. Each needs a line of {len(FIELDS)} numbers.")
    numbers = {name: _known_numbers(columns.pop(name)) for name in _NUMBERS}
    return BatchJobs(
        ids=numbered_repeats(columns["job"].cells),
        lines=np.asarray(lines),
        submit=Times(numbers["submit"], "seconds"),
        start=numbers["submit"] + numbers["wait"],
        run=numbers["run"],
        limit=numbers["requested_time"],
        sizes={"processors": np.fmax(numbers["processors"], numbers["requested_processors"])},
        labels=labels_among(columns),
        label_names=LABELS,
        not_jobs={"a piece of a job that has a line of its own": np.isin(numbers["status"], _PARTIAL_RUNS)},
        never_started=np.zeros(len(lines), dtype=bool),
        notes=["Read as the Standard Workload Format. Size is the larger of allocated and requested processors."],
        stated_processors=stated.get("maxprocs") or stated.get("maxnodes"),
    )


def _rows(path: Path, stream: TextIO, lines: "array[int]", stated: dict[str, int]) -> Iterator[list[str]]:
    """The jobs' fields. Their line numbers go to `lines`, and the header's sizes of the machine to `stated`."""
    for number, line in enumerate(lines_of(path, stream), 1):
        row = line.partition(";")[0].split()
        if not row or row[0][0] == "#":
            if found := _POOL_SIZE.match(line):
                stated[found[1].lower()] = int(found[2])
        elif len(row) == len(FIELDS):
            lines.append(number)
            yield row
        else:
            raise UserError(
                f"{path}, line {number} has {counted(len(row), 'field')}. The Standard Workload Format has "
                f"{len(FIELDS)} numbers a job, with spaces between them, and comments that start with a semicolon."
            )


def _known_numbers(column: Column) -> np.ndarray:
    column.refuse(~column.matches(_NUMBER), "is not a number. Write -1 where the value is unknown")
    numbers = column.cells.astype("float64").to_numpy()
    column.refuse(numbers > MAX_SECONDS, f"is too large; the limit is {MAX_SECONDS:.0e}")
    return np.where(numbers < 0, np.nan, numbers)
