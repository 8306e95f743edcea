"""Opening a user's file as text, and comparing the names written in it."""

import gzip
import io
import re
import unicodedata
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from allot.errors import UserError

MEGABYTE = 2**20
TABLE_SUFFIXES = (".csv", ".tsv", ".txt")
_GZIP_START = b"\x1f\x8b"


class _Unpacked(io.RawIOBase):
    """What a gzip file holds, up to a limit."""

    def __init__(self, path: Path, packed: io.BufferedReader, max_megabytes: int) -> None:
        self.path, self.content, self.max_megabytes = path, gzip.GzipFile(fileobj=packed), max_megabytes

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return self.content.seek(offset, whence)

    def readinto(self, buffer: Any) -> int:
        count = self.content.readinto(buffer)
        if self.content.tell() > self.max_megabytes * MEGABYTE:
            raise UserError(f"{self.path} unpacks to more than {self.max_megabytes:,} MB, the limit for this format.")
        return count


@contextmanager
def open_text(path: Path, max_megabytes: int) -> Iterator[TextIO]:
    """UTF-8 text, gzipped or not."""
    try:
        size = path.stat().st_size / MEGABYTE
        if size > max_megabytes:
            raise UserError(f"{path} has {size:,.0f} MB; the limit for this format is {max_megabytes:,} MB.")
        with path.open("rb") as file:
            is_packed = file.peek().startswith(_GZIP_START)
            content = io.BufferedReader(_Unpacked(path, file, max_megabytes)) if is_packed else file
            with io.TextIOWrapper(content, encoding="utf-8-sig") as stream:
                yield stream
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise UserError(f"{path} is a damaged or unfinished gzip file. Copy or pack it again.") from None
    except OSError as error:
        raise UserError(f"{path} cannot be read: {error.strerror or error}.") from None
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text. Save it as UTF-8 (in a spreadsheet, as CSV UTF-8).") from None


def name_key(name: str) -> str:
    """What `Job ID`, `jobId` and `job_id` have in common."""
    return re.sub(r"[\W_]+", "", name.casefold())


def folded(text: str) -> str:
    """What texts have in common that differ only in letter case or in how accents are stored."""
    return unicodedata.normalize("NFC", text).casefold()


def shortened(text: str, width: int = 60) -> str:
    return text if len(text) <= width else text[: width - 3] + "..."


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
