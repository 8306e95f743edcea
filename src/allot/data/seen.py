"""Which jobs, wafers or other records of a file a policy has seen, in a form that survives changes to the file.

A record is recognised in three ways. Its place holds while the file only grows, whatever the settings make of it. Its
fingerprint holds when the file is sorted, cut, filtered or saved another way. In a log, the passage that it ends holds
when the times are shifted or rounded.
"""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from allot.errors import UserError

PASSAGE = 32  # records in a row; a power of 2
FEWEST_MATCHES = 3
TELLING_SHARE = 0.1  # of the matches that are possible beyond chance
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


class Decoys(NamedTuple):
    """A log's marks, spoilt so that they match only by chance. Unrelated logs with round figures match that often."""

    fingerprints: np.ndarray  # as if each record came a moment later
    passages: np.ndarray  # read backwards


class Identity(NamedTuple):
    """What tells a file's records apart. Stored policies hold these numbers, so their recipes must not change."""

    places: np.ndarray  # each record's line or, in a file without lines, its position
    fingerprints: np.ndarray
    passages: np.ndarray  # of the figures of each record and those before it, without their times
    decoys: Decoys | None = None  # only a log has them

    @classmethod
    def of_events(cls, lines: np.ndarray, times: np.ndarray, *figures: np.ndarray) -> Self:
        """For the rows of a log in order of time, by that time and figures such as the run time. NaN counts as 0."""
        moments, *amounts = (np.round(np.nan_to_num(each) * 1000).astype(np.int64) for each in (times, *figures))
        gaps, content = np.diff(moments, prepend=moments[:1]), _mixed(*amounts)
        moment = gaps[gaps > 0].min() if (gaps > 0).any() else 1
        rhythm = content if (content != content[:1]).any() else gaps
        decoys = Decoys(_mixed(moments + moment, content), _passages(rhythm[::-1]))
        return cls(np.asarray(lines, np.int64), _mixed(moments, content), _passages(rhythm), decoys)

    @classmethod
    def of_contents(cls, contents: Iterable[bytes], places: np.ndarray | None = None) -> Self:
        """For records that their content identifies, such as wafers."""
        digests = b"".join(hashlib.blake2b(content, digest_size=8).digest() for content in contents)
        fingerprints = np.frombuffer(digests, "<i8")
        places = np.arange(len(fingerprints)) if places is None else places
        return cls(places, fingerprints, passages=np.zeros_like(fingerprints))


def _mixed(*columns: np.ndarray) -> np.ndarray:
    mixed = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        mixed ^= column.view(np.uint64)
        mixed *= np.uint64(0x9E3779B97F4A7C15)
        mixed ^= mixed >> np.uint64(29)
    return mixed.view(np.int64)


def _passages(figures: np.ndarray) -> np.ndarray:
    for doubling in range(PASSAGE.bit_length() - 1):
        figures = _mixed(np.roll(figures, 2**doubling), figures)
    return figures


class Exposure(NamedTuple):
    """The records of one file that a run has trained or validated on."""

    file: FileDigest
    places: np.ndarray
    fingerprints: np.ndarray
    passages: np.ndarray
    trained: np.ndarray  # false for a record that only validation saw

    @classmethod
    def to(cls, file: DataFile, identity: Identity, seen: np.ndarray, trained: np.ndarray) -> Self:
        return cls(
            file.digest, identity.places[seen], identity.fingerprints[seen], identity.passages[seen], trained[seen]
        )

    def training_part(self) -> Exposure:
        return Exposure(self.file, *(array[self.trained] for array in self[1:]))

    def same_as(self, other: Exposure) -> bool:
        same_records = np.array_equal(self.fingerprints, other.fingerprints)
        return self.file == other.file and same_records and np.array_equal(self.trained, other.trained)


def seen_records(file: DataFile, identity: Identity, exposures: Iterable[Exposure]) -> np.ndarray:
    """Which of the file's records are among those of the exposures."""
    seen = np.zeros(len(identity.places), np.bool_)
    for exposure in exposures:
        if file.starts_with(exposure.file):
            seen |= np.isin(identity.places, exposure.places)
        if identity.decoys is None:
            seen |= np.isin(identity.fingerprints, exposure.fingerprints)
        elif exposure.file != file.digest:  # else places settle it, and the tasks of a job array are all alike
            seen |= _seen_in_log(identity, identity.decoys, exposure)
    return seen


def _seen_in_log(log: Identity, decoys: Decoys, exposure: Exposure) -> np.ndarray:
    events = Overlap.of(log.fingerprints, exposure.fingerprints, decoys.fingerprints)
    enough = min(FEWEST_MATCHES, len(log.fingerprints), len(exposure.fingerprints))
    is_complete = events.found == events.possible >= enough  # where chance would do the same, caution decides
    seen = events.matches & (is_complete or events.exceeds_chance(by=FEWEST_MATCHES))

    known, counts = np.unique(exposure.passages, return_counts=True)
    telling = exposure.passages[np.isin(exposure.passages, known[counts == 1])]  # a timetable repeats in any log
    passages = Overlap.of(log.passages, telling, decoys.passages)
    if passages.exceeds_chance(by=PASSAGE):
        ends = np.flatnonzero(passages.matches)
        seen[max(ends[0] + 1 - PASSAGE, 0) : ends[-1] + 1] = True
    return seen


class Overlap(NamedTuple):
    """What a log has in common with an earlier one, from the first match to the last."""

    matches: np.ndarray
    found: int
    possible: int  # if one of the two held all of the other there
    by_chance: int

    @classmethod
    def of(cls, marks: np.ndarray, known: np.ndarray, decoys: np.ndarray) -> Self:
        matches = np.isin(marks, known)
        if not matches.any():
            return cls(matches, 0, 0, 0)
        possible = min(np.ptp(np.flatnonzero(each)) + 1 for each in (matches, np.isin(known, marks)))
        return cls(matches, _pairs(marks, known), int(possible), min(_pairs(decoys, known), int(possible)))

    def exceeds_chance(self, by: int) -> bool:
        room = self.possible - self.by_chance
        noise = 4 * min(self.by_chance, room) ** 0.5
        return bool(self.found - self.by_chance >= max(by + noise, TELLING_SHARE * room))


def _pairs(some: np.ndarray, others: np.ndarray) -> int:
    """How many can be paired with an equal, each at most once."""
    (values, counts), (other_values, other_counts) = (np.unique(each, return_counts=True) for each in (some, others))
    _, here, there = np.intersect1d(values, other_values, assume_unique=True, return_indices=True)
    return int(np.minimum(counts[here], other_counts[there]).sum())
