"""Dies from a table with a row for each."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from allot.data.columns import Column
from allot.data.dates import has_dates
from allot.data.settings import Spelling
from allot.data.sheets import read_sheet
from allot.data.tables import Role, TextTable, find_columns, known_names, typed
from allot.data.text import name_key
from allot.data.times import read_times
from allot.errors import UserError
from allot.problems.inspection.dies import NO_BIN, Dies, Wafer, lot_key, wafer_key
from allot.problems.inspection.state import FAIL, PASS, UNKNOWN

_ID_ENDINGS = ("", "id", "name", "no", "number", "num", "nr", "code")
# Where several columns could play a merged role, they must agree in what they say, and the first name is used.
SOFT_BINS = ("softbin", "sbin")
ROLES = {
    "wafer": Role([f"wafer_{ending}" for ending in _ID_ENDINGS], merged=True),
    "lot": Role(
        [f"lot_{ending}" for ending in _ID_ENDINGS],
        ["fab_lot", "wafer_lot", *(f"batch_{ending}" for ending in _ID_ENDINGS)],
        merged=True,
    ),
    "x": Role(["x", "die_x", "x_coord"], ["column", "col"], needed=True),
    "y": Role(["y", "die_y", "y_coord"], ["row"], needed=True),
    "result": Role(["result", "pass_fail", "pf", "status", "outcome"], merged=True),
    "passed": Role(["pass", "passed", "good"], merged=True),
    "failed": Role(["fail", "failed", "defect"], merged=True),
    "bin": Role(["bin", "hard_bin", "hbin", "bin_code", *SOFT_BINS], merged=True),
}
TIME_NAMES = (
    "time", "timestamp", "date", "date_time", "test_time", "test_date", "test_date_time", "test_timestamp",
    "tested_at", "tested", "start_time", "end_time", "start_t",
)  # fmt: skip
RESULT_ROLES = ("result", "passed", "failed", "bin")
MOST_RETESTED = 0.9  # of a wafer's dies; more are rather another wafer, or another kind of test
_WHOLE = r"[+\-−]?(?:[0-9]{1,9}(?:[.,]0*)?|[0-9](?:[.,][0-9]*)?[eE]\+?0*[0-8])"  # numpy.savetxt writes 1.2e+01
_PASS, _FAIL = "(?i:pass|passed|p|good|ok)", "(?i:fail|failed|f|bad|ng)"
_YES, _NO = r"(?i:1(?:[.,]0*)?|true|yes|y)", r"(?i:0(?:[.,]0*)?|false|no|n)"
_UNIX_TIME = r"[0-9]{10,}(?:\.[0-9]*)?"
_DIE = ["wafer", "x", "y"]
_SPREADSHEET_ERROR = "#[A-Z/0]+[!?]"  # #REF!
_UNTESTED = "(?i:untested|not[ _]tested|skip|skipped|nt)"


def read_die_table(
    path: Path,
    chosen: Mapping[str, str | None],
    pass_bins: Sequence[int],
    spelling: Spelling | None = None,
    repeats: str | None = None,
) -> Dies:
    wanted = [role for role in RESULT_ROLES if chosen.get(role)] or RESULT_ROLES
    if list(pass_bins) != [1]:
        wanted = ["bin"]
    roles = {name: role for name, role in ROLES.items() if name in wanted or name not in RESULT_ROLES}
    table = find_columns(read_sheet(path, known_names(ROLES, chosen)), roles, chosen)
    if list(pass_bins) != [1] and "bin" not in table.merged:
        raise UserError(f"env.pass_bins is set, but {path} has no bin column. Name it with env.columns.bin=NAME.")
    results, used, meaning = _agreed_results(table, pass_bins)
    points = np.stack([_whole_numbers(table.columns["x"]), _whole_numbers(table.columns["y"])], 1)
    wafer_of_row, wafers = _wafers(table)
    tests = pd.DataFrame({"wafer": wafer_of_row, "x": points[:, 0], "y": points[:, 1], "result": results})
    if repeats != "any_failure":
        tests, time_positions = _in_order_of_time(tests, table, chosen, spelling or Spelling())
        used |= time_positions
    if repeats is None:
        _refuse_wholesale_repeats(tests, table)

    positions = {role: found for role, found in table.positions.items() if role not in RESULT_ROLES} | used
    notes = [*replace(table, positions=positions).notes(), meaning]
    if "lot" not in table.merged and len(wafers) > 1:
        notes.append("There is no lot column, so each wafer counts as a lot of its own (env.columns.lot).")
    order = tests.index.to_numpy()
    return Dies(wafers, wafer_of_row[order], points[order], results[order], notes)


def _candidates(table: TextTable, role: str) -> list[Column]:
    """The role's columns that hold anything, by the order of its names."""
    ranks = {name_key(name): rank for rank, name in enumerate(ROLES[role].names)}
    columns = sorted(table.merged.get(role, []), key=lambda column: ranks.get(name_key(column.name), 0))
    return [column for column in columns if column.present().any()] or columns[:1]


def _wafers(table: TextTable) -> tuple[np.ndarray, list[Wafer]]:
    """Each row's wafer, and the wafers in the order in which they first appear."""
    wafer_of_row, names = np.zeros(len(table.lines), np.int64), {}
    for role in filter(table.merged.__contains__, ("lot", "wafer")):
        first, *others = _candidates(table, role)
        first.refuse(
            ~first.present() | first.matches(_SPREADSHEET_ERROR), "names no wafer or lot. Fill it in on every row"
        )
        first.refuse_totals()
        key = lot_key if role == "lot" else wafer_key
        groups = _groups(wafer_of_row, first, key)
        for other in others:
            other.refuse(
                _groups(wafer_of_row, other, key) != groups,
                f"groups the dies otherwise than the column {first.name}, and either could be the {role}. "
                f"Choose with env.columns.{role}={typed(first.name)} or {typed(other.name)}",
            )
        wafer_of_row, names[role] = groups, first.cells
    rows = np.unique(wafer_of_row, return_index=True)[1]
    lots = names["lot"][rows].tolist() if "lot" in names else [None] * len(rows)
    own_names = names["wafer"][rows].tolist() if "wafer" in names else ["" if names else "1"] * len(rows)
    return wafer_of_row, list(map(Wafer, lots, own_names, table.lines[rows].tolist(), strict=True))


def _groups(outer: np.ndarray, column: Column, key: Callable[[str], str]) -> np.ndarray:
    names = column.cells.map({name: key(name) for name in column.cells.unique()})
    keys = pd.DataFrame({"outer": outer, "name": names})
    return keys.groupby(list(keys), sort=False).ngroup().to_numpy()


def _in_order_of_time(
    tests: pd.DataFrame, table: TextTable, chosen: Mapping[str, str | None], spelling: Spelling
) -> tuple[pd.DataFrame, dict[str, list[int]]]:
    """The tests, earliest first, and the positions of their times. Times are read only where they decide a result."""
    tested = tests[tests["result"] != UNKNOWN]
    is_contested = tests.index.isin(tested.index[tested.groupby(_DIE)["result"].transform("nunique") > 1])
    if not is_contested.any():
        return tests, {}
    found = find_columns(table.sheet, {"time": Role(TIME_NAMES, merged=True, dated=True)}, chosen)
    # Under these names, numbers are mostly how long a test took.
    columns = [
        column
        for column in found.merged.get("time", [])
        if chosen.get("time") or has_dates(column, spelling) or column.only(_UNIX_TIME)
    ]
    if not columns:
        return tests, {}
    times = [read_times(column, spelling).seconds for column in columns]
    columns[0].refuse(
        is_contested & np.isnan(times).all(axis=0),
        "gives no time for one of a die's several tests. Fill it in, or go by the order of the rows with "
        "env.columns.time=false",
    )
    return tests.iloc[np.lexsort(times[::-1])], found.positions


def _refuse_wholesale_repeats(tests: pd.DataFrame, table: TextTable) -> None:
    """Retests go to some dies. If nearly all come twice, the rows are rather different tests, or different wafers."""
    dies = tests[_DIE].assign(is_known=tests["result"] != UNKNOWN)
    is_repeat = dies.duplicated()
    repeats, firsts = (
        np.bincount(rows["wafer"], minlength=dies["wafer"].max() + 1)
        for rows in (dies[is_repeat].drop_duplicates(), dies[~is_repeat])
    )
    is_doubtful = is_repeat & ((repeats > MOST_RETESTED * firsts) & (repeats > 1))[dies["wafer"]]
    cure = "Set env.repeats=any_failure if each row is another kind of test, or env.repeats=last if they are retests"
    if "lot" in table.merged and "wafer" in table.merged:
        # These are one wafer, so there is nothing to ask unless a failure would be lost.
        has_failed = (tests["result"] == FAIL).groupby([tests[name] for name in _DIE]).transform("any")
        is_doubtful &= has_failed & (tests["result"] == PASS) & ~dies.duplicated(keep="last")
    else:
        cure += ". They may be two wafers, too: then tell them apart with env.columns.lot and env.columns.wafer"
    table.columns["x"].refuse(
        is_doubtful.sort_index().to_numpy(), f"and its y repeat a die, as nearly all of this wafer do. {cure}"
    )


def _agreed_results(table: TextTable, pass_bins: Sequence[int]) -> tuple[np.ndarray, dict[str, list[int]], str]:
    """The results, the positions of the columns that give them, and a note. Any second reading must agree."""
    candidates = [(role, column) for role in RESULT_ROLES for column in _candidates(table, role)]
    if not candidates:
        raise UserError(
            f"{table.sheet.path} has no column of results. {table.sheet.listed_columns()} "
            "Name it with env.columns.result=NAME or env.columns.bin=NAME."
        )
    (role, first), *others = [each for each in candidates if each[1].present().any()] or candidates[:1]
    results, used = _results(first, role, pass_bins), {role: table.sheet.positions(first.name)}
    # A soft bin has numbers of its own, such as 100 for a pass, so it yields to a hard bin in which dies pass.
    hard_bins = [each for each in _candidates(table, "bin") if name_key(each.name) not in SOFT_BINS]
    if any(column.present().any() for column in hard_bins) and (results == PASS).any():
        others = [each for each in others if name_key(each[1].name) not in SOFT_BINS]
    for other_role, other in others:
        try:
            theirs = _results(other, other_role, pass_bins)
        except UserError:
            continue  # it holds something else, and is listed as not used
        first.refuse(
            (theirs != results) & (theirs != UNKNOWN),
            f"disagrees with the column {other.name}, and either could be the result. Choose with "
            f"env.columns.{role}={typed(first.name)} or env.columns.{other_role}={typed(other.name)}",
        )
        used[other_role] = used.get(other_role, []) + table.sheet.positions(other.name)
    bins = f": bins {list(pass_bins)} pass (env.pass_bins), and a bin below 0 or of {NO_BIN} means not tested"
    return results, used, f"Results come from the column {first.name}{bins if role == 'bin' else ''}."


def _results(column: Column, role: str, pass_bins: Sequence[int]) -> np.ndarray:
    """An empty cell is a die not probed yet."""
    present = column.present() & ~column.matches(_UNTESTED)
    if role == "bin":
        bins = _whole_numbers(column, present)
        is_no_bin = (bins < 0) | (bins == NO_BIN)
        return np.select([~present, np.isin(bins, pass_bins), is_no_bin], [UNKNOWN, PASS, UNKNOWN], FAIL)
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
