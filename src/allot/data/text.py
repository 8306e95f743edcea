"""Opening a user's file as text, and comparing the names written in it."""

import gzip
import io
import re
import unicodedata
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

from allot.errors import UserError

MEGABYTE = 2**20
MAX_MEGABYTES = 2_048
MAX_LINES = 10_000_000
MAX_LINE_CHARACTERS = 100_000
NOT_UTF8 = "is not UTF-8 text. Save the file as UTF-8 (in a spreadsheet, as CSV UTF-8)"
_GZIP_START = b"\x1f\x8b"


def format_suffix(path: Path) -> str:
    """`.csv` for both `jobs.CSV` and `jobs.csv.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def check_size(path: Path, size: int, max_megabytes: int) -> None:
    if size > max_megabytes * MEGABYTE:
        raise UserError(f"{path} holds more than the limit for this format, {max_megabytes:,} MB. Keep a part of it.")


@contextmanager
def open_text(path: Path, max_megabytes: int) -> Iterator[TextIO]:
    """UTF-8 text, gzipped or not. Other bytes become U+FFFD, so that they matter only in a value that is used."""
    try:
        check_size(path, path.stat().st_size, max_megabytes)
        with path.open("rb") as file:
            opener = gzip.open if file.read(2) == _GZIP_START else open
        with opener(path, "rt", encoding="utf-8-sig", errors="replace") as stream:
            yield stream
    except EOFError, zlib.error, gzip.BadGzipFile:
        raise UserError(f"{path} is a damaged or unfinished gzip file. Copy or pack it again.") from None
    except OSError as error:
        raise UserError(f"{path} cannot be read: {error.strerror or error}.") from None


def read_text(path: Path, max_megabytes: int) -> str:
    with open_text(path, max_megabytes) as stream:
        text = stream.read(max_megabytes * MEGABYTE + 1)
    check_size(path, len(text), max_megabytes)
    if "\0" in text:
        raise UserError(f"{path} {NOT_UTF8}.")
    return text


def read_lines(path: Path) -> Iterator[str]:
    """The lines of a file that may be large. One without an end is refused before it fills the memory."""
    return chain.from_iterable(_blocks_of_lines(path))


def _blocks_of_lines(path: Path) -> Iterator[list[str]]:
    size = count = 0
    with open_text(path, MAX_MEGABYTES) as stream:
        while block := stream.read(MAX_LINE_CHARACTERS) + stream.readline(MAX_LINE_CHARACTERS + 1):
            lines = io.StringIO(block).readlines()
            if count == 0 and "\0" in lines[0]:
                raise UserError(f"{path} {NOT_UTF8}.")
            size += len(block)
            count += len(lines)
            if len(lines[-1]) > MAX_LINE_CHARACTERS:  # the others fit in the block
                raise UserError(f"{path}, line {count} is longer than {MAX_LINE_CHARACTERS:,} characters, the limit.")
            check_size(path, size, MAX_MEGABYTES)
            check_rows(path, count)
            yield lines


def check_rows(path: Path, rows: int) -> None:
    if rows > MAX_LINES:
        raise UserError(f"{path} has more than {MAX_LINES:,} rows, the limit. Keep a part of it.")


def first_lines(path: Path, count: int) -> list[str]:
    return list(islice(read_lines(path), count))


@lru_cache(maxsize=2**14)
def name_key(name: str) -> str:
    """What `Job ID`, `jobId` and `job_id` have in common."""
    return re.sub(r"[\W_]+", "", name.casefold())


def name_words(name: str) -> list[str]:
    """`runTime (HRS)` has the words run, time and hrs."""
    return [word.lower() for word in re.findall("[A-Z]?[a-zµμ]+|[A-Z]+", name)]


def typed(name: str) -> str:
    """A column's name in a form that needs no quotation marks on the command line."""
    return re.sub(r"\W+", "_", name).strip("_")


def folded(text: str) -> str:
    """What texts have in common that differ only in letter case or in how accents are stored."""
    return unicodedata.normalize("NFC", text).casefold()


def shortened(text: str, width: int = 60) -> str:
    return text if len(text) <= width else text[: width - 3] + "..."


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
