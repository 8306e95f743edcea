"""The one way in for a job log. Its content says whether it is sacct's output, SWF or a plain table."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from allot.data import sacct, sacct_lines, swf
from allot.data.formats import TYPED_TABLE_SUFFIXES
from allot.data.job_table import JOB_ROLES, jobs_of_table
from allot.data.jobs import Jobs
from allot.data.labels import POOL_LABELS, rows_not_wanted
from allot.data.settings import JobLogSettings
from allot.data.sheets import Sheet, read_sheet
from allot.data.tables import Role, TextTable, find_columns, known_names
from allot.data.text import first_lines, format_suffix
from allot.errors import UserError

_LINES_THAT_SHOW_THE_FORMAT = 1_000
_YES_OR_NO = "(?i:yes|no|y|n|true|false|t|f|0|1)"


def read_jobs(path: Path, settings: JobLogSettings, roles: Mapping[str, Role], labels: Sequence[str] = ()) -> Jobs:
    """Every row of the log, in the file's order.

    `roles` are the columns that the problem needs beyond ids and times. Sizes and time limits are read here, and
    any other role is left as text in `Jobs.columns`. `labels` are those of `Jobs.labels` that it uses.
    """
    chosen = settings.columns.model_dump()
    if chosen["end"] and not chosen["runtime"]:
        chosen["runtime"] = ""  # the user's choice goes before a recognised name
    where = settings.where or {}
    head = []
    if format_suffix(path) not in TYPED_TABLE_SUFFIXES:
        sacct_lines.refuse_json(path)
        head = first_lines(path, _LINES_THAT_SHOW_THE_FORMAT)
    other_unit = {"time_unit": settings.time_unit != "seconds"}

    if not settings.fields and swf.is_swf(path, head):
        named = {f"columns.{role}": name is not None for role, name in chosen.items()}
        spelt = {key: bool(getattr(settings, key)) for key in ("separator", "time_format")}
        _refuse_settings(path, "SWF", other_unit | named | spelt)
        jobs, sheet = swf.read_swf(path, settings)
        return jobs.leaving_out(rows_not_wanted(sheet, where))

    sheet = sacct_lines.read_output(path, head, settings) or _read_plain_sheet(path, {**JOB_ROLES, **roles}, chosen)
    if settings.fields or sacct_lines.are_sacct_fields(sheet.header, sheet.separator):
        _refuse_settings(path, "sacct's output", other_unit)
        table = sacct.find_fields(sheet, roles, chosen)
        jobs = sacct.jobs_of_fields(table, settings)
    else:
        table = _plain_table(sheet, {**JOB_ROLES, **roles}, chosen)
        jobs = jobs_of_table(table, settings)
    used = [jobs.labels[label].name for label in (*POOL_LABELS, *labels) if label in jobs.labels]
    jobs = replace(jobs, notes=table.notes(also_used=[*where, *used]) + jobs.notes)
    return jobs.leaving_out(rows_not_wanted(table.sheet, where))


def _read_plain_sheet(path: Path, roles: Mapping[str, Role], chosen: Mapping[str, str | None]) -> Sheet:
    return read_sheet(path, [*known_names(roles, chosen), *sacct_lines.RESOURCE_LISTS])


def _plain_table(sheet: Sheet, roles: Mapping[str, Role], chosen: Mapping[str, str | None]) -> TextTable:
    """Without the columns that others make needless, so that their content does no harm."""
    if sacct.has_named_steps(sheet):
        sheet = sacct.without_steps(sheet)
    table = find_columns(sheet, roles, chosen)
    if "gpus" in table.columns or "processors" in table.columns:
        table = table.without("size")
    if not chosen["eligible"] and "eligible" in table.columns and table.columns["eligible"].only(_YES_OR_NO):
        table = table.without("eligible")
    if "runtime" in table.columns and "start" not in table.columns:
        table = table.without("end")
    return table


def _refuse_settings(path: Path, format_name: str, is_set: Mapping[str, bool]) -> None:
    if key := next((key for key in is_set if is_set[key]), None):
        raise UserError(f"env.{key} does not apply to {path}, since {format_name} settles that. Leave it out.")
