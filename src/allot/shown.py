"""Figures as people read them: times in words, and tables of text."""

from collections.abc import Sequence
from typing import NamedTuple

_SECONDS_IN = {"year": 365.25 * 86_400, "day": 86_400.0, "hour": 3_600.0, "minute": 60.0}


class Strong(str):
    """A cell shown in bold."""


class ShownTable(NamedTuple):
    """The first column names the rows, and the others hold figures."""

    caption: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]


def in_words(seconds: float) -> str:
    """As in `41.7 days`."""
    noun = next((noun for noun, size in _SECONDS_IN.items() if seconds >= 2 * size), "second")
    amount = f"{seconds / _SECONDS_IN.get(noun, 1):,.{1 if seconds >= 1 else 3}f}".rstrip("0").rstrip(".")
    return f"{amount} {noun}{'' if amount == '1' else 's'}"


def spoken(name: str) -> str:
    """A name from the code as words."""
    return name.replace("_", " ")
