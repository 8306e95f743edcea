"""Allot replaces and uploads only files that it wrote. A hidden ledger in each folder says which those are."""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout

from allot.errors import UserError
from allot.runs.files import write_file

LEDGER = ".allot-files"
LOCK = ".train.lock"
ANY_CONTENT = ""  # in place of the hash of a file that grows, or is too large to hash at every write


class Entry(NamedTuple):
    """A line of the ledger. Lines are only added, and before the file is, so no kill or second writer loses one."""

    command: str
    name: str
    sha256: str


class Output:
    """A folder, as one command writes in it. Names are relative, with / between their parts."""

    def __init__(self, folder: Path, command: str) -> None:
        self.path, self.command = folder, command
        self._lock: FileLock | None = None

    def claim(self, names: Iterable[str]) -> None:
        """Refuse if any of the files could not be written, or is in the way. Nothing is created."""
        self._require_own_ledger()
        for name in names:
            path = self.path / name
            require_writable(path)
            if path.exists() and not self._is_own(name):
                raise UserError(f"{path} {self._whose(name)}, so it is not replaced. Move it, or write elsewhere.")

    def write(self, files: Mapping[str, bytes]) -> None:
        self.claim(files)
        for name, content in files.items():
            self._enter(name, hashlib.sha256(content).hexdigest())
            write_file(self.path / name, content)

    def reserve(self, names: Iterable[str]) -> None:
        """Take names for files that are written by other means, whatever they will hold."""
        self.claim(names := list(names))
        for name in names:
            self._enter(name, ANY_CONTENT)

    def adopt(self, names: Iterable[str], any_content: bool = False) -> None:
        """Enter files that are known to be this command's, as they stand."""
        for name in names:
            if (self.path / name).is_file():
                self._enter(name, ANY_CONTENT if any_content else _sha256_of(self.path / name))

    def remove(self, names: Iterable[str]) -> None:
        """Those that are someone else's stay."""
        for name in names:
            if (self.path / name).is_file() and self._is_own(name):
                (self.path / name).unlink()

    def own_files(self) -> list[str]:
        names = {entry.name for entry in read_ledger(self.path) if entry.command == self.command}
        return sorted(name for name in names if self._lies_within(name) and self._is_own(name))

    @contextmanager
    def locked(self) -> Iterator[None]:
        """One process at a time runs in a folder. The block may be nested."""
        self.path.mkdir(parents=True, exist_ok=True)
        self._lock = self._lock or FileLock(self.path.resolve() / LOCK, timeout=0)
        try:
            self._lock.acquire()
        except Timeout:
            raise UserError(f"Another process is still running in {self.path}.") from None
        try:
            yield
        finally:
            self._lock.release()

    def _require_own_ledger(self) -> None:
        if (self.path / LEDGER).is_symlink():
            raise UserError(f"{self.path / LEDGER} is a link, and Allot does not write through it. Remove it.")

    def _lies_within(self, name: str) -> bool:
        """A folder from someone else must not have files outside it uploaded."""
        path = self.path / name
        return path.is_file() and path.resolve().is_relative_to(self.path.resolve())

    def _is_own(self, name: str) -> bool:
        if Entry(self.command, name, ANY_CONTENT) in read_ledger(self.path):
            return True
        # The hash comes first: a second writer's file is in the ledger by the time that it can be hashed.
        return Entry(self.command, name, _sha256_of(self.path / name)) in read_ledger(self.path)

    def _whose(self, name: str) -> str:
        writer = writer_of(self.path, name)
        if writer is None:
            return f"exists, and `allot {self.command}` did not write it"
        return "has been changed since Allot wrote it" if writer == self.command else f"belongs to `allot {writer}`"

    def _enter(self, name: str, sha256: str) -> None:
        entry = Entry(self.command, name, sha256)
        if entry not in read_ledger(self.path):
            self._require_own_ledger()
            self.path.mkdir(parents=True, exist_ok=True)
            with (self.path / LEDGER).open("ab", buffering=0) as ledger:
                ledger.write(b"\n" + json.dumps(entry).encode())  # a line that a full disk cut spoils no other


def single_file(path: Path, command: str) -> Output:
    """The output for one file that the user has named, once it is known that the file may be written."""
    output = Output(path.parent, command)
    output.claim([path.name or "."])
    return output


def read_ledger(folder: Path) -> list[Entry]:
    entries = []
    for line in (folder / LEDGER).read_bytes().splitlines() if (folder / LEDGER).is_file() else ():
        with suppress(ValueError, TypeError):
            entries.append(Entry(*map(str, json.loads(line))))
    return entries


def writer_of(folder: Path, name: str) -> str | None:
    """The command that last wrote the file."""
    return next((entry.command for entry in reversed(read_ledger(folder)) if entry.name == name), None)


def _sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def require_writable(path: Path) -> None:
    if path.exists() and not path.is_file():
        raise UserError(f"Could not write {path}: it is a folder or a device. Name a file.")
    folder = next(parent for parent in path.resolve().parents if parent.exists())
    if not folder.is_dir():
        raise UserError(f"Could not write {path}: {folder} is a file, not a folder.")
    for each in (folder, path):
        # The mode is asked as well, since `access` lets the superuser write anything.
        if each.exists() and not (os.access(each, os.W_OK) and each.stat().st_mode & 0o222):
            raise UserError(f"Could not write {path}: {'it' if each == path else folder} is read-only.")
