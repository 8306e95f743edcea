"""Dies from a tester's file in the Standard Test Data Format (STDF), version 4."""

import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import stdf_convert

from allot.data.text import MAX_MEGABYTES, check_size, counted
from allot.errors import UserError
from allot.problems.inspection.dies import NO_BIN, Dies, Wafer, joined
from allot.problems.inspection.state import FAIL, PASS, UNKNOWN

# The records of the file, the lot, a wafer's start, a part's result, a bin and the lot's end.
RECORDS = ("FAR", "MIR", "WIR", "PRR", "HBR", "MRR")
ABORTED, FAILED, NO_VERDICT = 4, 8, 16  # bits of a part's PART_FLG
NO_COORDINATE = -32768
BLOCK_BYTES = 2**16


def read_stdf(path: Path, pass_bins: Sequence[int]) -> tuple[Dies, int]:
    """The dies, and the Unix time at which testing began."""
    records = _records(path)
    parts, lots = records["PRR"], records["MIR"]
    has_place = (parts[["X_COORD", "Y_COORD"]].fillna(NO_COORDINATE) != NO_COORDINATE).all(axis=1)
    if not has_place.any():
        raise UserError(f"{path} has no part with x and y on a wafer. Give a file from wafer sort, not final test.")
    notes = []
    if not has_place.all():
        notes.append(f"Left out for having no x and y: {counted(int((~has_place).sum()), 'part')}.")
    if len(records["MRR"]) < max(len(lots), 1):
        notes.append("The file has no closing record (MRR), so testing may not have ended.")
    parts = parts[has_place]

    # Files that were joined end to end have a lot record (MIR) each. A part belongs to the lot that was last begun,
    # and to the wafer of that lot that was last begun on its test head.
    lots = lots.assign(run=np.arange(len(lots), dtype=float))[["sequence_number", "run", "LOT_ID", "START_T"]]
    starts = pd.merge_asof(records["WIR"][["sequence_number", "HEAD_NUM", "WAFER_ID"]], lots, on="sequence_number")
    parts = pd.merge_asof(parts, lots, on="sequence_number").fillna({"run": 0, "START_T": 0})
    starts = starts.drop(columns=["LOT_ID", "START_T"]).fillna({"run": 0})
    parts = pd.merge_asof(parts, starts, on="sequence_number", by=["run", "HEAD_NUM"])
    parts = parts.sort_values("START_T", kind="stable")
    lot_names, names = (parts[field].fillna("").str.strip() for field in ("LOT_ID", "WAFER_ID"))
    if len(lots) > 1 and ((lot_names == "") | (names == "")).any():
        raise UserError(f"{path} joins several files, and some lack a LOT_ID or a WAFER_ID. Give them in a folder.")
    if len(starts) > 1 and (names == "").any():
        raise UserError(f"{path} has several wafers, and some parts are on none that has a WAFER_ID. Export it again.")
    wafer_of_row, ids = pd.MultiIndex.from_arrays([lot_names, names]).factorize()
    wafers = [Wafer(lot or None, name or path.name, position) for position, (lot, name) in enumerate(ids)]
    results, meaning = _results(parts, records["HBR"], pass_bins)
    points = parts[["X_COORD", "Y_COORD"]].to_numpy(np.int64)
    return joined([Dies(wafers, wafer_of_row, points, results, [])], [meaning, *notes]), int(parts["START_T"].min())


def _records(path: Path) -> dict[str, pd.DataFrame]:
    check_size(path, path.stat().st_size, MAX_MEGABYTES)
    try:
        tables = stdf_convert.tables(path, RECORDS)
        if path.suffix.lower() == ".gz" and _joins_gzip_files(path):
            raise UserError(f"{path} joins several gzip files. Unpack it with gunzip, and give the result.")
    except (stdf_convert.StdfError, OSError, zlib.error) as error:
        raise UserError(
            f"{path} cannot be read as STDF: {str(error).removeprefix(f'{path}: ')}. It may be cut short, so copy it "
            "again. Its name must end in .gz if it is gzipped, and only then."
        ) from None
    records = {name: tables.get(name, stdf_convert.schema(name).empty_table()).to_pandas() for name in RECORDS}
    if set(records["FAR"]["STDF_VER"]) != {4}:
        raise UserError(f"{path} is not of version 4 of STDF, the only one that can be read. Export it as STDF V4.")
    return records


def _joins_gzip_files(path: Path) -> bool:
    """The library would read the first of them, and drop the others without a word."""
    unpacker = zlib.decompressobj(wbits=zlib.MAX_WBITS | 16)  # 16 asks for gzip's header
    with path.open("rb") as file:
        while not unpacker.eof and (block := file.read(BLOCK_BYTES)):
            unpacker.decompress(block)
        return (unpacker.unused_data + file.read(2)).startswith(b"\x1f\x8b")


def _results(parts: pd.DataFrame, bins: pd.DataFrame, pass_bins: Sequence[int]) -> tuple[np.ndarray, str]:
    """The tester's own verdict counts, unless the user names other passing bins than the usual bin 1."""
    flags = np.array([flag[0] for flag in parts["PART_FLG"]])
    lacks_result = (parts["HARD_BIN"].fillna(NO_BIN) == NO_BIN).to_numpy(bool)
    if list(pass_bins) != [1]:
        passed = parts["HARD_BIN"].isin(pass_bins)
        meaning = f"Hard bins {list(pass_bins)} pass (env.pass_bins)."
    else:
        lacks_result = lacks_result & (flags & NO_VERDICT != 0)
        passing = bins["HBIN_NUM"][bins["HBIN_PF"] == "P"].tolist() or pass_bins
        passed = np.where(flags & NO_VERDICT, parts["HARD_BIN"].isin(passing), flags & FAILED == 0)
        meaning = "Dies pass or fail as the tester judged them."
        if (flags & NO_VERDICT).any():
            meaning += f" Where it did not, hard bins {sorted(set(passing))} pass (env.pass_bins)."
    if (unfinished := flags & (ABORTED | FAILED) == ABORTED).any():
        meaning += " A test that was broken off before it failed gives no result."
    return np.select([unfinished | lacks_result, passed], [UNKNOWN, PASS], FAIL), meaning
