"""The dies that a file lists, whatever its format, and the wafer maps that they make."""

import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from allot.data.text import counted, shortened
from allot.errors import UserError
from allot.problems.inspection.maps import MOST_CELLS, MOST_SIDE, Maps, lots_of, wafers_of, yield_note
from allot.problems.inspection.state import FAIL, NO_DIE, UNKNOWN

NO_BIN = 65535  # STDF's mark for a missing bin, which tables made from it keep


class Wafer(NamedTuple):
    lot: str | None  # a wafer with none is a lot of its own
    name: str
    place: int  # its first line in the file, or its position

    @property
    def full_name(self) -> str:
        return "/".join(part for part in (self.lot, self.name) if part)


class Dies(NamedTuple):
    """A row for each test of a die, the earliest first, or for a die that is not tested yet."""

    wafers: list[Wafer]
    wafer_of_row: np.ndarray
    points: np.ndarray  # [rows, 2]: x and y
    results: np.ndarray  # PASS, FAIL or UNKNOWN
    notes: list[str]


def lot_key(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()


def wafer_key(name: str) -> str:
    """`W01` and `w1` are one wafer, but `1.01` and `1.1` are two."""
    return re.sub(r"(?<![0-9.])0+(?=[0-9]+$)", "", lot_key(name))


def joined(parts: Sequence[Dies], notes: list[str]) -> Dies:
    """Wafers of one name in one lot become one wafer, whose later tests are retests."""
    wafers: dict[tuple[str, str], Wafer] = {}
    wafer_of_row = []
    for part in parts:
        renumbered = []
        for wafer in part.wafers:
            key = (lot_key(wafer.lot or ""), wafer_key(wafer.name))
            renumbered.append(wafers.setdefault(key, wafer._replace(place=len(wafers))).place)
        wafer_of_row.append(np.array(renumbered)[part.wafer_of_row])
    return Dies(
        list(wafers.values()),
        np.concatenate(wafer_of_row),
        np.concatenate([part.points for part in parts]),
        np.concatenate([part.results for part in parts]),
        notes,
    )


def dies_of(maps: Maps) -> Dies:
    wafers = [Wafer(None, name, place) for name, place in zip(maps.names, maps.places.tolist(), strict=True)]
    cells = np.flatnonzero(maps.cells != NO_DIE)
    wafer_of_row = maps.wafers["start"].searchsorted(cells, side="right") - 1
    rows, columns = np.divmod(cells - maps.wafers["start"][wafer_of_row], maps.wafers["width"][wafer_of_row])
    return Dies(wafers, wafer_of_row, np.stack([columns, rows], 1) + maps.origins[wafer_of_row], maps.cells[cells], [])


def with_outline(dies: Dies, outline: Dies, outline_path: Path) -> Dies:
    """Every wafer gets each place that has a die in the outline, as not tested unless it has a result."""
    places = np.unique(outline.points, axis=0)
    outside = ~pd.MultiIndex.from_arrays(dies.points.T).isin(pd.MultiIndex.from_arrays(places.T))
    if outside.any():
        (x, y), wafer = dies.points[outside.argmax()], dies.wafers[dies.wafer_of_row[outside.argmax()]]
        (left, top), (right, bottom) = places.min(0), places.max(0)
        raise UserError(
            f"env.outline={outline_path} lacks {counted(int(outside.sum()), 'die')} of the input, first x={x}, y={y} "
            f"of wafer {shortened(wafer.full_name)}. Its x runs from {left} to {right}, and its y from {top} to "
            f"{bottom}. Give a whole wafer of the same product, with the same coordinates."
        )
    count = len(dies.wafers)
    return Dies(
        dies.wafers,
        np.concatenate([dies.wafer_of_row, np.arange(count).repeat(len(places))]),
        np.concatenate([dies.points, np.tile(places, (count, 1))]),
        np.concatenate([dies.results, np.full(count * len(places), UNKNOWN)]),
        [*dies.notes, f"Every wafer has the outline of {outline_path}: {counted(len(places), 'die')}."],
    )


def maps_of(dies: Dies, path: Path, any_failure_counts: bool) -> Maps:
    """Lots, and the wafers of each, keep the order in which they first appear."""
    lots = [number if wafer.lot is None else lot_key(wafer.lot) for number, wafer in enumerate(dies.wafers)]
    lot_of_wafer = pd.factorize(np.array(lots, object))[0]
    order = lot_of_wafer.argsort(kind="stable")
    wafer_of_row, names = order.argsort()[dies.wafer_of_row], [dies.wafers[index].full_name for index in order]

    by_wafer = pd.DataFrame(dies.points).groupby(wafer_of_row)
    origins = by_wafer.min().to_numpy()
    shapes = (by_wafer.max().to_numpy() - origins + 1)[:, ::-1]
    offsets = dies.points - origins[wafer_of_row]
    _check_steps(path, names, shapes, offsets)
    wafers = wafers_of(shapes)
    places = wafers["start"][wafer_of_row] + offsets[:, 1] * wafers["width"][wafer_of_row] + offsets[:, 0]
    cells = np.zeros(shapes.prod(1).sum(), np.uint8)
    cells[places] = UNKNOWN
    tested = np.flatnonzero(dies.results != UNKNOWN)
    is_replaced = pd.Series(places[tested]).duplicated(keep="last").to_numpy()
    last_tests = tested[~is_replaced]
    cells[places[last_tests]] = dies.results[last_tests]
    if any_failure_counts:
        cells[places[dies.results == FAIL]] = FAIL

    lot_sizes, notes = np.bincount(lot_of_wafer), list(dies.notes)
    if retested := len(np.unique(places[tested[is_replaced]])):
        counts = "Any failure counts" if any_failure_counts else "The last test counts"
        notes.append(f"{counts} for {counted(retested, 'die')} with more than one test (env.repeats).")
    notes.append(yield_note(cells, len(wafers), len(lot_sizes)))
    first_places = np.array([dies.wafers[index].place for index in order])
    return Maps(cells, wafers, lots_of(lot_sizes), names, origins, None, notes, first_places)


def _check_steps(path: Path, names: Sequence[str], shapes: np.ndarray, offsets: np.ndarray) -> None:
    if shapes.max() > MOST_SIDE:
        largest = int(shapes.max(1).argmax())
        name, (height, width) = names[largest], shapes[largest]
        raise UserError(
            f"{path}: wafer {name} spans {width:,} × {height:,}. x and y must count dies, at most {MOST_SIDE:,} across."
        )
    if shapes.prod(1).sum() > MOST_CELLS:
        raise UserError(f"{path}: its maps have more than {MOST_CELLS:,} cells, the limit. Keep a part of it.")
    pitch = np.gcd.reduce(offsets)
    if ((pitch > 1) & (shapes.max(0)[::-1] > 2 * pitch)).any():
        raise UserError(
            f"{path}: x and y move in steps of {pitch[0]} and {pitch[1]}. They must count dies, in steps of 1. "
            "If only some dies were tested, give the whole wafer as env.outline=FILE."
        )
