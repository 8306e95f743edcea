"""Wafer maps from a user's file, as the flat tables that the simulator loads from."""

import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from allot.data.seen import Identity
from allot.data.text import counted
from allot.errors import UserError
from allot.problems.inspection.state import FAIL, LOT_ROW, NO_DIE, PASS, UNKNOWN, WAFER_ROW

MOST_SIDE = 1024  # dies across a wafer
MOST_CELLS = 2 * 10**9  # in all maps together
TELLING_DIES = 5  # with fewer that fail, or that pass, two wafers may have one map by chance


@dataclass(frozen=True)
class Maps:
    cells: np.ndarray
    wafers: np.ndarray  # WAFER_ROW, lot after lot
    lots: np.ndarray  # LOT_ROW
    names: Sequence[str]  # of wafers
    origins: np.ndarray  # [wafers, 2]: the user's x and y of each map's first cell
    labels: np.ndarray | None  # the pattern of each lot
    notes: list[str]
    places: np.ndarray  # of each wafer: its first line in the file, or its position

    def grid(self, wafer: int) -> np.ndarray:
        start, height, width = self.wafers[wafer].tolist()
        return self.cells[start : start + height * width].reshape(height, width)

    def identity(self) -> Identity:
        return Identity.of_contents(map(self._content, range(len(self.wafers))), self.places)

    def _content(self, wafer: int) -> bytes:
        grid = self.grid(wafer)
        cells = grid.tobytes()
        is_telling = min(cells.count(FAIL), cells.count(PASS)) >= TELLING_DIES
        return f"{grid.shape} {'' if is_telling else self.names[wafer]}".encode() + cells


def lots_of(sizes: np.ndarray) -> np.ndarray:
    lots = np.zeros(len(sizes), LOT_ROW)
    lots["first_wafer"], lots["wafers"] = sizes.cumsum() - sizes, sizes
    return lots


def wafers_of(shapes: np.ndarray) -> np.ndarray:
    wafers, areas = np.zeros(len(shapes), WAFER_ROW), shapes.prod(1)
    wafers["start"], (wafers["height"], wafers["width"]) = areas.cumsum() - areas, shapes.T
    return wafers


def yield_note(cells: np.ndarray, wafers: int, lots: int) -> str:
    passed, failed, untested = (int(np.count_nonzero(cells == cell)) for cell in (PASS, FAIL, UNKNOWN))
    note = f"{counted(passed + failed + untested, 'die')} on {counted(wafers, 'wafer')} in {counted(lots, 'lot')}. "
    if not passed + failed:
        return note + "None is tested yet."
    return note + f"Of the {passed + failed:,} that are tested, {failed:,} fail ({failed / (passed + failed):.1%})."


def read_npz(path: Path) -> Maps:
    """Map i is `cells[offsets[i]:offsets[i + 1]].reshape(shapes[i])`; `labels` is optional."""
    arrays = _arrays(path)
    for name, dimensions in (("cells", 1), ("offsets", 1), ("shapes", 2)):
        if name not in arrays or arrays[name].ndim != dimensions or arrays[name].dtype.kind not in "iu":
            raise UserError(f"{path} needs an array `{name}` of whole numbers, with {dimensions} dimension(s).")
    cells, shapes, labels = arrays["cells"], arrays["shapes"].astype(np.int64), arrays.get("labels")
    if not len(shapes) or shapes.shape[1] != 2 or shapes.min() < 1 or shapes.max() > MOST_SIDE:
        raise UserError(f"{path}: `shapes` needs a height and a width from 1 to {MOST_SIDE:,} for each map.")
    wafers = wafers_of(shapes)
    if not np.array_equal(arrays["offsets"], [*wafers["start"], len(cells)]) or shapes.prod(1).sum() != len(cells):
        raise UserError(f"{path}: `offsets` must run from 0 to the length of `cells`, in steps of height × width.")
    if labels is not None and labels.shape != (len(shapes),):
        raise UserError(f"{path}: `labels` needs one entry for each of the {len(shapes):,} maps.")
    highest, lowest = (extreme.reduceat(cells, wafers["start"]) for extreme in (np.maximum, np.minimum))
    for wrong, fault in (
        (
            (lowest < NO_DIE) | (highest > UNKNOWN),
            "a cell other than 0 (no die), 1 (pass), 2 (fail) and 3 (not probed)",
        ),
        (highest == NO_DIE, "no die"),
    ):
        if wrong.any():
            raise UserError(f"{path}: map {wrong.argmax()} has {fault}.")
    return Maps(
        cells.astype(np.uint8, copy=False),
        wafers,
        lots_of(np.ones(len(wafers), np.int64)),
        [str(index) for index in range(len(wafers))],
        np.zeros((len(wafers), 2), np.int64),
        None if labels is None else labels.astype(str),
        [yield_note(cells, len(wafers), len(wafers)), "The file names no lots, so each wafer is an episode."],
        np.arange(len(wafers)),
    )


def _arrays(path: Path) -> dict[str, np.ndarray]:
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MOST_CELLS:
                raise UserError(f"{path} unpacks to more than {MOST_CELLS / 1e9:g} GB, the limit.")
        with np.load(path, allow_pickle=False) as archive:
            return {name: archive[name] for name in ("cells", "offsets", "shapes", "labels") if name in archive}
    except (OSError, ValueError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise UserError(f"Could not read {path} as an npz file of plain arrays: {error}") from None
