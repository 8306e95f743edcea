"""Slurm's accounting records as jobs."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from allot.data.columns import Column
from allot.data.job_table import SIZE_ROLES, read_events, timed_jobs
from allot.data.jobs import SUPERSEDED, Jobs, join_pieces, named_after_lines, with_distinct_ids
from allot.data.rows import Remarks
from allot.data.sacct_lines import COMMAND
from allot.data.sacct_sizes import NODES, SIZE_FIELDS, read_sizes
from allot.data.settings import Spelling
from allot.data.sheets import Sheet
from allot.data.tables import Role, TextTable, find_columns
from allot.data.text import counted, format_suffix, name_key
from allot.errors import UserError

# Where a role has two fields, they say the same, so the first that is there is taken.
FIELDS = {
    "job_id": Role(["JobID"], ["JobIDRaw"]),
    "arrival": Role(["Submit"]),
    "eligible": Role(["Eligible"]),
    "start": Role(["Start"]),
    "end": Role(["End"]),
    "runtime": Role(["ElapsedRaw"], ["Elapsed"]),
    "state": Role(["State"]),
}
_TIME_LIMIT = Role(["Timelimit"], ["TimelimitRaw"])
_STEP = r"[0-9]+(?:[_+][0-9]+|_\[.*)?\.[\w+.-]+"
_NOT_OF_STEPS = ("User", "Partition", "Timelimit", "TimelimitRaw")  # sacct leaves these empty for a step
_RELATIVE_TIME = "[0-9]{1,2} [A-Za-z]{3} (?:[0-9]{4}|[0-9]{2}:[0-9]{2})|(?:[A-Za-z]{3,6} )?[0-9:]{2}:[0-9:]+"
_UNFINISHED = "(?i:running|suspended|r|s)"
_RESIZING = "(?i:resizing|rs)"


def find_fields(sheet: Sheet, roles: Mapping[str, Role], chosen: Mapping[str, str | None]) -> TextTable:
    """The records of jobs, without those of their steps. Sizes come from Slurm's fields unless the user chose one."""
    is_size_chosen = any(chosen.get(role) is not None for role in SIZE_ROLES)
    own_roles = {
        name: _TIME_LIMIT if name == "time_limit" else role
        for name, role in roles.items()
        if name not in SIZE_ROLES or chosen.get(name)
    }
    size_fields = {} if is_size_chosen else SIZE_FIELDS
    nodes = {"nodes": NODES} if sheet.positions("ReqGRES") else {}
    table = find_columns(without_steps(sheet), FIELDS | size_fields | nodes | own_roles, chosen)
    found = table.columns.keys()
    for what, is_there in {
        "Submit": "arrival" in found,
        "Elapsed, or Start and End": "runtime" in found or {"start", "end"} <= found,
        "AllocTRES or NCPUS": is_size_chosen or bool(found & SIZE_FIELDS.keys()),
    }.items():
        if not is_there:
            raise UserError(
                f"{sheet.path} needs {what}. {sheet.listed_columns()} This gives all that is needed: {COMMAND}"
            )
    if not len(table.lines):
        advice = "Without --starttime and --allusers, sacct shows only your own of today."
        raise UserError(" ".join([f"{sheet.path} has no jobs.", *table.sheet.notes, advice]))
    return table


def jobs_of_fields(table: TextTable, spelling: Spelling) -> Jobs:
    """Slurm wrote these, so a record that cannot be right is left out and counted."""
    columns = dict(table.columns)
    for role in columns.keys() & {"runtime", "time_limit"}:
        columns[role] = _as_duration(columns[role])
    submit = columns["arrival"]
    if not spelling.time_format:
        submit.refuse(
            submit.matches(_RELATIVE_TIME),
            "lacks its year or its time of day. Run sacct again with SLURM_TIME_FORMAT=standard",
        )
    try:
        times = read_events(columns, spelling)
    except UserError as error:
        raise UserError(f"{error} With SLURM_TIME_FORMAT=standard, sacct writes times that need no setting.") from None
    if times["arrival"].clock.zero is None:
        submit.refuse(submit.present(), "is neither a date nor seconds since 1970. Use sacct's output unedited")
    ids = columns["job_id"].cells if "job_id" in columns else named_after_lines(table.lines)
    jobs = timed_jobs(replace(table, columns=columns), ids, times, spelling)

    # Elapsed also counts for a job that is still running.
    unfinished = np.isnan(times["end"].seconds) if "end" in times else np.zeros(len(ids), dtype=bool)
    if "state" in columns:
        unfinished |= columns["state"].matches(_UNFINISHED)
    jobs = replace(jobs, run=np.where(unfinished, np.nan, jobs.run), sizes=read_sizes(columns))

    superseded, job_of_row = _repeats(jobs, columns.get("state"))
    jobs = join_pieces(jobs, job_of_row).leaving_out({SUPERSEDED: superseded}).without_impossible_runs()
    notes = ["Read as sacct's output.", *jobs.notes, *_id_notes(ids[~jobs.repeats()])]
    return with_distinct_ids(replace(jobs, notes=notes))


def has_named_steps(sheet: Sheet) -> bool:
    """As a table may have that was made from sacct's output, but has other columns."""
    return any(
        sheet.column(position).contains(r"[0-9]\.(?:batch|extern)$").any() for position in sheet.positions("JobID")
    )


def without_steps(sheet: Sheet) -> Sheet:
    positions = sheet.positions("JobID") or sheet.positions("JobIDRaw")
    if not positions:
        return sheet
    ids = sheet.column(positions[0])
    steps = ids.matches(_STEP)
    if (steps.all() or format_suffix(sheet.path) == ".xlsx") and ids.only("[0-9.]+"):
        steps = _steps_among_numbers(sheet, ids)
        cells = [each.str.removesuffix(".0") if at == positions[0] else each for at, each in enumerate(sheet.cells)]
        sheet = replace(sheet, cells=cells)
    if not steps.any():
        return sheet
    remarks = Remarks()
    remarks.add("skipped as job steps, which are parts of their jobs", sheet.lines[steps.argmax()], int(steps.sum()))
    return replace(sheet.keep(~steps), notes=sheet.notes + remarks.notes())


def _steps_among_numbers(sheet: Sheet, ids: Column) -> np.ndarray:
    """Where ids were saved as numbers, the job 7 and its step 7.0 have the same one."""
    is_whole = ids.matches(r"[0-9]+(?:\.0)?")
    again = is_whole & ids.cells.duplicated().to_numpy()
    filled = [sheet.column(position).present() for name in _NOT_OF_STEPS for position in sheet.positions(name)]
    if not np.any(filled):
        if ids.contains(r"\.").any():
            ids.refuse(again, f"was saved as a number, so it may be a job or its step 0. Use the output of: {COMMAND}")
        return np.zeros(len(again), dtype=bool)  # with no step 0, the id 7.1 is a job's, as in HTCondor
    lacks_fields = ~np.any(filled, axis=0)
    return np.where(is_whole, again & lacks_fields, again.any() | lacks_fields)


def _as_duration(column: Column) -> Column:
    """Slurm writes [D-][HH:]MM:SS. Its raw limits are minutes, and its other raw times seconds."""
    codes, texts = pd.factorize(column.cells)
    texts = texts.str.replace(r"^([0-9]+:[0-9.]+)$", r"0:\1", regex=True)
    if "limit" in name_key(column.name):
        texts = texts.str.replace("^([0-9.]+)$", r"\1 min", regex=True)
    return replace(column, cells=pd.Series(texts.take(codes)))


def _repeats(jobs: Jobs, state: Column | None) -> tuple[np.ndarray, np.ndarray]:
    """The rows that a later one supersedes; and a number for the rows of each job that was resized, or else -1."""
    superseded, job_of_row = np.zeros(len(jobs.ids), dtype=bool), np.full(len(jobs.ids), -1)
    records = pd.DataFrame({"id": jobs.ids, "submit": jobs.submit, "start": jobs.start, "end": jobs.start + jobs.run})
    records = records[jobs.ids.duplicated(keep=False)]
    if "cluster" in jobs.labels:  # each cluster counts its own ids
        records = records.assign(id=records["id"] + " " + jobs.labels["cluster"][records.index])
    # Dumps of adjoining periods both list a job that spans their border, and the later one knows more.
    superseded[records.index] = records.duplicated(["id", "submit", "start"], keep="last")
    records = records[~superseded[records.index]].sort_values(["id", "submit"], kind="stable")

    # A resize ends a record and opens another, which is submitted and started at that same moment.
    before = records.shift()
    if state is None:
        was_resized = (records["submit"] == before["end"]) & (records["start"] == before["end"])
    else:
        was_resized = pd.Series(state.matches(_RESIZING)[records.index], records.index).shift(fill_value=False)
    continues = (records["id"] == before["id"]) & was_resized
    job_of_row[records.index] = (~continues).cumsum()
    return superseded, job_of_row


def _id_notes(ids: pd.Series) -> list[str]:
    remarks = {
        "Components of heterogeneous jobs, in {}, count as separate jobs.": ids.str.contains("+", regex=False),
        "Ranges of array tasks that never started, in {}, count once each.": ids.str.contains("[", regex=False),
    }
    return [remark.format(counted(int(rows.sum()), "row")) for remark, rows in remarks.items() if rows.any()]
