"""Mappings from JSON or YAML, checked field by field, with messages that say where a mistake stands."""

import difflib
import math
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from allot.data.documents import Record, read_documents
from allot.data.text import name_key, shortened
from allot.errors import UserError

SMALLEST, LARGEST = 1e-6, 1e12  # the ratio of any two numbers between these fits in 64 bits


class Kind(NamedTuple):
    name: str
    fields: tuple[str, ...]  # the first is the id


def read_all(path: Path, plural: str) -> list[Any]:
    """Each top-level value is one thing, a list of them, or a mapping with that list under `plural`."""
    things = []
    for value in read_documents(path):
        if isinstance(value, Mapping):
            value = next((inner for key, inner in value.items() if name_key(str(key)) == plural), value)
        things += value if isinstance(value, list) else [value]
    return things


class Entry:
    """One mapping as the user wrote it, able to say where it stands."""

    def __init__(self, written: Any, kind: Kind, position: int, source: str, parent: "Entry | None") -> None:
        self.kind, self.position, self.source, self.parent = kind, position, source, parent
        self.line: int | None = written.line if isinstance(written, Record) else parent.line if parent else None
        self.id = ""
        known = kind.fields
        if not isinstance(written, Mapping):
            raise self.mistake(f"{shortened(repr(written))} should be a mapping of {', '.join(known)}")
        try:
            spellings, self.unknown = _match_fields(tuple(written), known)
        except ValueError as error:
            raise self.mistake(str(error)) from None
        self.fields = {name: written[key] for name, key in spellings.items() if written[key] not in (None, "")}
        given = self.value(known[0])
        if isinstance(given, bool) or not isinstance(given, str | int | float) or not str(given).strip():
            raise self.wrong(known[0], "a name or a number")
        self.id = str(given).strip()

    def __str__(self) -> str:
        name = f"{self.kind.name} {shortened(self.id) or f'number {self.position}'}"
        return f"{self.parent}, {name}" if self.parent else name

    def where(self) -> str:
        return f"{self.source}, line {self.line}, {self}" if self.line else f"{self.source}, {self}"

    def mistake(self, complaint: str) -> UserError:
        return UserError(f"{self.where()}: {complaint}.")

    def wrong(self, name: str, expected: str) -> UserError:
        return self.mistake(f"{name} is {shortened(repr(self.fields[name]))}, and should be {expected}")

    def value(self, name: str) -> Any:
        if name not in self.fields:
            found = f", not {shortened(', '.join(self.unknown))}" if self.unknown else ""
            raise self.mistake(f"{name} is missing. A {self.kind.name} has {', '.join(self.kind.fields)}{found}")
        return self.fields[name]

    def number(self, name: str, least: float = 0, most: float = LARGEST) -> float:
        given = self.value(name)
        try:
            number = math.nan if isinstance(given, bool) else float(given)
        except (TypeError, ValueError, OverflowError):
            number = math.nan
        if not least <= number <= most:
            raise self.wrong(name, f"a number from {least:g} to {most:g}, with a point for decimals")
        return number

    def tick(self, name: str, least: int = 0) -> int:
        number = self.number(name, least)
        if not number.is_integer():
            raise self.wrong(name, "a whole number of ticks")
        return int(number)

    def children(self, name: str, kind: Kind, ignored: set[str]) -> list["Entry"]:
        written = self.value(name)
        if not isinstance(written, list | tuple) or not written:
            raise self.wrong(name, f"a list of at least one {kind.name}")
        return entries(written, kind, self.source, self, ignored)


def entries(written: Sequence[Any], kind: Kind, source: str, parent: Entry | None, ignored: set[str]) -> list[Entry]:
    by_id: dict[str, Entry] = {}
    for position, value in enumerate(written, 1):
        entry = Entry(value, kind, position, source, parent)
        if entry.id in by_id:
            earlier = by_id[entry.id].position
            raise entry.mistake(f"{kind.name}s number {earlier} and {position} have the same id. Give each its own")
        by_id[entry.id] = entry
        ignored.update(entry.unknown)
    return list(by_id.values())


@lru_cache(maxsize=256)
def _match_fields(keys: tuple[Any, ...], known: tuple[str, ...]) -> tuple[dict[str, Any], list[str]]:
    """The key under which each known field is written, and the other keys, unless one looks like a typo."""
    names = {name_key(name): name for name in known}
    spellings: dict[str, Any] = {}
    unknown = []
    for key in keys:
        name = names.get(name_key(str(key)))
        if name in spellings:
            raise ValueError(f"{spellings[name]} and {key} are the same field; keep one")
        if name:
            spellings[name] = key
        else:
            unknown.append(shortened(str(key)))
    absent = [spelt for spelt, name in names.items() if name not in spellings]
    for key in unknown:
        meant = difflib.get_close_matches(name_key(key), absent, n=1, cutoff=0.7)
        if meant := meant or [spelt for spelt in absent if spelt in name_key(key)]:
            raise ValueError(f"{key} is not a field. Write {names[meant[0]]} if that is meant, or else remove it")
    return spellings, unknown


def unused_fields(ignored: set[str]) -> list[str]:
    return [f"Fields that are not used: {shortened(', '.join(sorted(ignored)), 200)}."] if ignored else []
