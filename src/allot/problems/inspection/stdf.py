"""Dies from a tester's file in the Standard Test Data Format (STDF), version 4."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import stdf_convert

from allot.data.text import MAX_MEGABYTES, check_size, counted
from allot.errors import UserError
from allot.problems.inspection.dies import Dies, Wafer
from allot.problems.inspection.state import FAIL, PASS, UNKNOWN

# The records of the file, the lot, a wafer's start, a part's result, a bin and the lot's end.
RECORDS = ("FAR", "MIR", "WIR", "PRR", "HBR", "MRR")
ABORTED, FAILED, NO_VERDICT = 4, 8, 16  # bits of a part's PART_FLG
NO_COORDINATE = -32768


def read_stdf(path: Path, pass_bins: Sequence[int]) -> tuple[Dies, int]:
    """The dies, and the Unix time at which testing began."""
    records = _records(path)
    parts, lot = records["PRR"], records["MIR"]
    has_place = (parts[["X_COORD", "Y_COORD"]].fillna(NO_COORDINATE) != NO_COORDINATE).all(axis=1)
    if not has_place.any():
        raise UserError(f"{path} has no part with x and y on a wafer. Give a file from wafer sort, not final test.")
    notes = []
    if not has_place.all():
        notes.append(f"Left out for having no x and y: {counted(int((~has_place).sum()), 'part')}.")
    if records["MRR"].empty:
        notes.append("The file has no closing record (MRR), so testing may not have ended.")
    parts = parts[has_place]

    # A part belongs to the wafer that was last begun on its test head.
    starts = records["WIR"][["sequence_number", "HEAD_NUM", "WAFER_ID"]]
    names = pd.merge_asof(parts, starts, on="sequence_number", by="HEAD_NUM")["WAFER_ID"].fillna("").str.strip()
    if len(starts) > 1 and (names == "").any():
        raise UserError(f"{path} has several wafers, and some parts are on none that has a WAFER_ID. Export it again.")
    wafer_of_row, wafer_names = pd.factorize(names.mask(names == "", path.name))
    lot_name = "".join(lot["LOT_ID"].fillna("")[:1]).strip() or None
    wafers = [Wafer(lot_name, name, position) for position, name in enumerate(wafer_names)]
    results, meaning = _results(parts, records["HBR"], pass_bins)
    points = parts[["X_COORD", "Y_COORD"]].to_numpy(np.int64)
    return Dies(wafers, wafer_of_row, points, results, [meaning, *notes]), int(lot["START_T"].fillna(0)[:1].sum())


def _records(path: Path) -> dict[str, pd.DataFrame]:
    check_size(path, path.stat().st_size, MAX_MEGABYTES)
    try:
        tables = stdf_convert.tables(path, RECORDS)
    except (stdf_convert.StdfError, OSError) as error:
        raise UserError(
            f"{path} cannot be read as STDF: {str(error).removeprefix(f'{path}: ')}. It may be cut short, so copy it "
            "again. Its name must end in .gz if it is gzipped, and only then."
        ) from None
    records = {name: tables.get(name, stdf_convert.schema(name).empty_table()).to_pandas() for name in RECORDS}
    if set(records["FAR"]["STDF_VER"]) != {4}:
        raise UserError(f"{path} is not of version 4 of STDF, the only one that can be read. Export it as STDF V4.")
    return records


def _results(parts: pd.DataFrame, bins: pd.DataFrame, pass_bins: Sequence[int]) -> tuple[np.ndarray, str]:
    """The tester's own verdict counts, unless the user names other passing bins than the usual bin 1."""
    flags = np.array([flag[0] for flag in parts["PART_FLG"]])
    if list(pass_bins) != [1]:
        passed = parts["HARD_BIN"].isin(pass_bins)
        meaning = f"Hard bins {list(pass_bins)} pass (env.pass_bins)."
    else:
        passing = bins["HBIN_NUM"][bins["HBIN_PF"] == "P"].tolist() or pass_bins
        passed = np.where(flags & NO_VERDICT, parts["HARD_BIN"].isin(passing), flags & FAILED == 0)
        meaning = "Dies pass or fail as the tester judged them."
        if (flags & NO_VERDICT).any():
            meaning += f" Where it did not, hard bins {sorted(set(passing))} pass (env.pass_bins)."
    if (unfinished := flags & (ABORTED | FAILED) == ABORTED).any():
        meaning += " A test that was broken off before it failed gives no result."
    return np.select([unfinished, passed], [UNKNOWN, PASS], FAIL), meaning
