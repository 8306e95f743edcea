"""One column of a user's table, as text that remembers its lines."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from allot.data.text import counted, shortened
from allot.errors import UserError

_NO_VALUE = r"(?i:|-|na|<na>|nan|nat|#?n/a|null|\\N|none|unknown)"
_TOTALS = "(?i:(?:grand |sub[- ]?)?totals?:?|sum:?)"


@dataclass(frozen=True)
class Column:
    path: Path
    name: str
    cells: pd.Series  # text without the spaces around it
    lines: np.ndarray  # where each row starts, counted from 1
    separator: str = ","  # between commas, and in formats that store numbers as such, 1.234 is a fraction
    _matched: dict[str, np.ndarray] = field(default_factory=dict, init=False, repr=False)

    def present(self) -> np.ndarray:
        """Which cells hold a value, and not one of the ways of writing that there is none."""
        return ~self.matches(_NO_VALUE)

    def matches(self, pattern: str) -> np.ndarray:
        if pattern not in self._matched:
            self._matched[pattern] = self.cells.str.fullmatch(f"(?:{pattern})").to_numpy(dtype=bool)
        return self._matched[pattern]

    def contains(self, pattern: str) -> np.ndarray:
        return self.cells.str.contains(pattern).to_numpy(dtype=bool)

    def only(self, pattern: str) -> bool:
        """Whether there are values, and all of them match."""
        return bool(self.present().any() and self.matches(pattern)[self.present()].all())

    def emptied(self, pattern: str) -> Self:
        """The column without the values that match."""
        matching = self.matches(pattern)
        return replace(self, cells=self.cells.mask(matching, "")) if matching.any() else self

    def quoted(self, rows: np.ndarray) -> str:
        """The first of the rows, for a message that points to a second cell."""
        row = int(rows.argmax())
        return f"{shortened(self.cells.iloc[row])!r} on line {self.lines[row]}"

    def refuse(self, wrong: np.ndarray, complaint: str) -> None:
        """Raise for the first wrong row, if any. The complaint continues a sentence that starts with the cell."""
        if wrong.any():
            row = int(wrong.argmax())
            cell = repr(shortened(self.cells.iloc[row])) if self.cells.iloc[row] else "an empty cell"
            others = f" The same goes for {counted(int(wrong.sum()) - 1, 'more row')}." if wrong.sum() > 1 else ""
            raise UserError(f"{self.path}, line {self.lines[row]}, column {self.name}: {cell} {complaint}.{others}")

    def refuse_totals(self) -> None:
        self.refuse(self.matches(_TOTALS), "looks like a row of totals. Remove the row")
