"""The way in for a user's scheduling data: scenarios or a job log."""

from pathlib import Path

from allot.data.formats import DOCUMENT_SUFFIXES, TABLE_SUFFIXES, is_table
from allot.data.text import format_suffix
from allot.errors import UserError
from allot.problems.scheduling.scenario_file import read_scenarios, workload_from_scenarios
from allot.problems.scheduling.settings import WorkloadSettings
from allot.problems.scheduling.workload import Workload

__all__ = ["read_workload", "workload_from_scenarios"]


def read_workload(path: Path, settings: WorkloadSettings) -> Workload:
    if is_table(path, document_keys=("scenarios", "jobs", "tick_limit")):
        from allot.problems.scheduling.log_workload import read_log  # only logs pay for importing pandas

        return read_log(path, settings)
    if format_suffix(path) in DOCUMENT_SUFFIXES:
        return read_scenarios(path)
    raise UserError(
        f"{path} is not a kind of file that can be read. Give scenarios ({', '.join(DOCUMENT_SUFFIXES)}) "
        f"or a job log ({', '.join(TABLE_SUFFIXES)})."
    )
