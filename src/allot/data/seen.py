"""Which jobs, wafers or other records of a file a policy has seen, in a form that survives changes to the file.

A record is recognised in two ways. Its place holds while the file only grows, whatever the settings make of it. Its
fingerprint holds when the file is sorted, cut, joined or saved another way.
"""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from allot.errors import UserError

# Two unrelated logs share the times of a job now and then. They overlap only if matches are frequent or come in a row.
TELLING_SHARE = 0.1
TELLING_STREAK = 3
_BLOCK_BYTES = 2**20


def files_in(folder: Path) -> list[Path]:
    """The files that make a folder one data set: those directly in it that are not hidden, by name."""
    return sorted(path for path in folder.iterdir() if path.is_file() and not path.name.startswith("."))


class FileDigest(NamedTuple):
    size: int
    sha256: str

    @classmethod
    def of(cls, path: Path, most_bytes: int | None = None) -> Self:
        """That of the whole file, or of its start. That of a folder covers the names and contents of its files."""
        digest = hashlib.sha256()
        try:
            if path.is_dir():
                members = {member.name: cls.of(member) for member in files_in(path)}
                digest.update(json.dumps(members).encode())
                return cls(sum(member.size for member in members.values()), digest.hexdigest())
            left = path.stat().st_size if most_bytes is None else most_bytes
            with path.open("rb") as file:
                while block := file.read(min(left, _BLOCK_BYTES)):
                    digest.update(block)
                    left -= len(block)
                return cls(file.tell(), digest.hexdigest())
        except OSError as error:
            raise UserError(f"{path} cannot be read: {error.strerror or error}.") from None


class DataFile(NamedTuple):
    path: Path
    digest: FileDigest

    @classmethod
    def at(cls, path: str | Path) -> Self:
        path = Path(path).expanduser()
        return cls(path, FileDigest.of(path))

    def starts_with(self, earlier: FileDigest) -> bool:
        """Whether this is the earlier file, perhaps with more at its end. A new file may land anywhere in a folder."""
        if earlier.size >= self.digest.size or self.path.is_dir():
            return earlier == self.digest
        return earlier == FileDigest.of(self.path, earlier.size)


class Identity(NamedTuple):
    """What tells a file's records apart. Stored policies hold these numbers, so their recipes must not change."""

    places: np.ndarray  # each record's line or, in a file without lines, its position
    fingerprints: np.ndarray

    @classmethod
    def of_events(cls, lines: np.ndarray, *figures: np.ndarray) -> Self:
        """For the rows of a log, by figures such as the submit time and the run time. NaN counts as 0."""
        mixed = np.zeros(len(lines), np.uint64)
        for figure in figures:
            mixed ^= np.round(np.nan_to_num(figure) * 1000).astype(np.int64).view(np.uint64)
            mixed *= np.uint64(0x9E3779B97F4A7C15)
            mixed ^= mixed >> np.uint64(29)
        return cls(np.asarray(lines, np.int64), mixed.view(np.int64))

    @classmethod
    def of_contents(cls, contents: Iterable[bytes], places: np.ndarray | None = None) -> Self:
        """For records that their content identifies, such as wafers."""
        digests = b"".join(hashlib.blake2b(content, digest_size=8).digest() for content in contents)
        fingerprints = np.frombuffer(digests, "<i8")
        return cls(np.arange(len(fingerprints)) if places is None else places, fingerprints)


class Exposure(NamedTuple):
    """The records of one file that a run has trained or validated on."""

    file: FileDigest
    places: np.ndarray
    fingerprints: np.ndarray
    trained: np.ndarray  # false for a record that only validation saw

    @classmethod
    def to(cls, file: DataFile, identity: Identity, seen: np.ndarray, trained: np.ndarray) -> Self:
        return cls(file.digest, identity.places[seen], identity.fingerprints[seen], trained[seen])

    def training_part(self) -> "Exposure":
        chosen = self.trained
        return Exposure(self.file, self.places[chosen], self.fingerprints[chosen], chosen[chosen])

    def same_as(self, other: "Exposure") -> bool:
        same_records = np.array_equal(self.fingerprints, other.fingerprints)
        return self.file == other.file and same_records and np.array_equal(self.trained, other.trained)


def seen_records(file: DataFile, identity: Identity, exposures: Iterable[Exposure], is_log: bool) -> np.ndarray:
    """Which of the file's records are among those of the exposures. The records of a log come in order of time."""
    seen = np.zeros(len(identity.places), np.bool_)
    for exposure in exposures:
        if file.starts_with(exposure.file):
            seen |= np.isin(identity.places, exposure.places)
        if is_log and exposure.file == file.digest:
            continue  # places settle it, and the tasks of a job array have equal fingerprints
        matches = np.isin(identity.fingerprints, exposure.fingerprints)
        if not is_log or _is_more_than_chance(matches, len(exposure.fingerprints)):
            seen |= matches
    return seen


def _is_more_than_chance(matches: np.ndarray, known: int) -> bool:
    found = np.flatnonzero(matches)
    reach = TELLING_STREAK - 1
    has_streak = (found[reach:] - found[:-reach] == reach).any()
    return bool(has_streak or len(found) >= TELLING_SHARE * min(len(matches), known))
