"""Writing a file so that it is never half written, and saying plainly why that failed."""

import errno
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from allot.errors import UserError

DISK_FAULTS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EACCES, errno.EPERM, errno.ENAMETOOLONG)


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Write a file that replaces `path` in one step: a kill, a full disk or a second writer leaves a whole file."""
    if path.exists() and not path.is_file():
        raise UserError(f"Could not write {path}: it is a folder or a device. Name a file.")
    target = path.resolve()  # a link stays a link
    partial = target.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("x+b") as file:
            if target.exists():
                shutil.copymode(target, partial)
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    except OSError as error:
        raise UserError(f"Could not write {path}: {error.strerror or error}.") from None
    finally:
        with suppress(OSError):
            partial.unlink()


def write_file(path: Path, content: bytes) -> None:
    with replacing(path) as file:
        file.write(content)


@contextmanager
def disk_faults_explained() -> Iterator[None]:
    """A full disk or a folder that may not be written is for the user to mend, so it gets no traceback."""
    try:
        yield
    except OSError as error:
        if error.errno not in DISK_FAULTS:
            raise
        raise UserError(f"Could not use {error.filename or 'the disk'}: {error.strerror}.") from None


def check_format(path: Path, version: object, newest: int) -> None:
    if not isinstance(version, int):
        raise UserError(f"{path} is damaged: it has no format version.")
    if version > newest:
        raise UserError(f"{path} has format {version}, from a newer Allot. Upgrade to open it.")
