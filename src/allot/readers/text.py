"""Opening a user's file as text, and comparing the names written in it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from allot.errors import UserError

MEGABYTE = 2**20
TABLE_SUFFIXES = (".csv", ".tsv", ".txt")


@contextmanager
def open_text(path: Path, max_megabytes: int) -> Iterator[TextIO]:
    try:
        size = path.stat().st_size / MEGABYTE
        if size > max_megabytes:
            raise UserError(f"{path} has {size:,.0f} MB; the limit for this format is {max_megabytes:,} MB.")
        with path.open(encoding="utf-8-sig") as stream:
            yield stream
    except OSError as error:
        raise UserError(f"{path} cannot be read: {error.strerror or error}.") from None
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text. Save it as UTF-8 (in a spreadsheet, as CSV UTF-8).") from None


def name_key(name: str) -> str:
    """What `Job ID`, `jobId` and `job_id` have in common."""
    return re.sub(r"[\W_]+", "", name.casefold())


def shortened(text: str, width: int = 60) -> str:
    return text if len(text) <= width else text[: width - 3] + "..."


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
