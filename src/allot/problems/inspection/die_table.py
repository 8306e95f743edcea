"""Wafer maps from a CSV file with a row for each die."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from allot.data.columns import Column
from allot.data.tables import Role, read_table
from allot.errors import UserError
from allot.problems.inspection.maps import MOST_CELLS, MOST_SIDE, Maps, lots_of, wafers_of
from allot.problems.inspection.state import FAIL, PASS, UNKNOWN

ROLES = {
    "wafer": Role([], ["wafer", "wafer_id", "wafer_name", "wafer_no", "wafer_number"]),
    "lot": Role([], ["lot", "lot_id", "lot_name"]),
    "x": Role(["x", "die_x", "x_coord"], ["column", "col"], needed=True),
    "y": Role(["y", "die_y", "y_coord"], ["row"], needed=True),
    "result": Role(["result", "pass_fail", "pf"], ["status", "outcome"]),
    "passed": Role(["pass", "passed", "good"]),
    "failed": Role(["fail", "failed", "defect"]),
    "bin": Role([], ["bin", "hard_bin", "hbin", "soft_bin", "sbin", "bin_code"]),
}
RESULT_ROLES = ("result", "passed", "failed", "bin")
_WHOLE = r"[+\-−]?(?:[0-9]{1,9}(?:[.,]0*)?|[0-9](?:[.,][0-9]*)?[eE]\+?0*[0-8])"  # numpy.savetxt writes 1.2e+01
_PASS, _FAIL = "(?i:pass|passed|p|good|ok)", "(?i:fail|failed|f|bad|ng)"
_YES, _NO = r"(?i:1(?:[.,]0*)?|true|yes|y)", r"(?i:0(?:[.,]0*)?|false|no|n)"


def read_die_table(path: Path, chosen: Mapping[str, str | None], pass_bins: Sequence[int]) -> Maps:
    table = read_table(path, ROLES, chosen)
    columns = table.columns
    roles = [role for role in RESULT_ROLES if chosen.get(role)] or [role for role in RESULT_ROLES if role in columns]
    if list(pass_bins) != [1] and "bin" in columns:
        roles = ["bin"]
    if not roles:
        raise UserError(
            f"{path} has no column of results. Name it with env.columns.result=NAME or env.columns.bin=NAME."
        )
    if list(pass_bins) != [1] and roles[0] != "bin":
        raise UserError(f"env.pass_bins is set, but {path} has no bin column. Name it with env.columns.bin=NAME.")
    notes = table.without(*(role for role in RESULT_ROLES if role != roles[0])).notes()
    results = _results(columns[roles[0]], roles[0], pass_bins)
    points = np.stack([_whole_numbers(columns["x"]), _whole_numbers(columns["y"])], 1)

    wafer_of_row, lot_sizes, names = _wafers_and_lots(columns, len(points))
    by_wafer = pd.DataFrame(points).groupby(wafer_of_row)
    origins = by_wafer.min().to_numpy()
    shapes = (by_wafer.max().to_numpy() - origins + 1)[:, ::-1]
    if shapes.max() > MOST_SIDE or shapes.prod(1).sum() > MOST_CELLS:
        name, (height, width) = names[shapes.max(1).argmax()], shapes[shapes.max(1).argmax()]
        raise UserError(
            f"{path}: wafer {name} spans {width:,} × {height:,}. x and y must count dies, at most {MOST_SIDE:,} across."
        )
    pitch = np.gcd.reduce(points - origins[wafer_of_row])
    if ((pitch > 1) & (shapes.max(0)[::-1] > 2 * pitch)).any():
        raise UserError(
            f"{path}: x and y move in steps of {pitch[0]} and {pitch[1]}. They must count dies, in steps of 1."
        )
    wafers, (columns_in, rows_in) = wafers_of(shapes), (points - origins[wafer_of_row]).T
    places = wafers["start"][wafer_of_row] + rows_in * wafers["width"][wafer_of_row] + columns_in
    columns["x"].refuse(
        pd.Series(places).duplicated().to_numpy(),
        "and its y repeat a die of the same wafer. Keep one row for each die, and name the wafer in a column",
    )
    cells = np.zeros(shapes.prod(1).sum(), np.uint8)
    cells[places] = results

    meaning = f"; bins {list(pass_bins)} pass (env.pass_bins)" if roles[0] == "bin" else ""
    notes.append(
        f"{len(points):,} dies on {len(wafers):,} wafers in {len(lot_sizes):,} lots. "
        f"{(results == FAIL).mean():.1%} fail, by column {columns[roles[0]].name}{meaning}."
    )
    first_lines = table.lines[np.unique(wafer_of_row, return_index=True)[1]]
    return Maps(cells, wafers, lots_of(lot_sizes), names, origins, None, notes, first_lines)


def _wafers_and_lots(columns: Mapping[str, Column], rows: int) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """Each row's wafer, each lot's size and each wafer's name. Both keep the order in which they first appear."""
    given = [columns[role] for role in ("lot", "wafer") if role in columns]
    for column in given:
        column.refuse(~column.present(), "names no wafer or lot. Fill it in on every row")
        column.refuse_totals()
    if not given:
        return np.zeros(rows, np.int64), np.ones(1, np.int64), ["1"]
    ids = pd.DataFrame({index: column.cells.str.casefold() for index, column in enumerate(given)})
    wafer_of_row, wafers = ids.groupby(list(ids), sort=False).ngroup().to_numpy(), ids.drop_duplicates()
    lot_of_wafer = pd.factorize(wafers[0])[0]
    order = lot_of_wafer.argsort(kind="stable")
    names = ["/".join(column.cells[row] for column in given) for row in wafers.index[order]]
    return order.argsort()[wafer_of_row], np.bincount(lot_of_wafer), names


def _results(column: Column, role: str, pass_bins: Sequence[int]) -> np.ndarray:
    """An empty cell is a die not probed yet."""
    present = column.present()
    if role == "bin":
        return np.where(present, np.where(np.isin(_whole_numbers(column, present), pass_bins), PASS, FAIL), UNKNOWN)
    passed, failed = column.matches(_PASS), column.matches(_FAIL)
    if role != "result":
        yes, no = column.matches(_YES), column.matches(_NO)
        passed, failed = (passed | yes, failed | no) if role == "passed" else (passed | no, failed | yes)
    column.refuse(
        present & ~passed & ~failed,
        "is neither pass nor fail. For numbers, say what they mean: env.columns.passed, .failed or .bin=NAME",
    )
    return np.select([passed, failed], [PASS, FAIL], UNKNOWN)


def _whole_numbers(column: Column, needed: np.ndarray | bool = True) -> np.ndarray:
    whole = column.matches(_WHOLE)
    numbers = column.cells.where(whole, "0").str.replace(",", ".").str.replace("−", "-").astype("float64").to_numpy()
    column.refuse(needed & (~whole | (numbers % 1 != 0)), "is not a whole number")
    return numbers.astype(np.int64)
