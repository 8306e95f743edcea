"""The way in for a user's scheduling data: scenarios or a job log, told apart by the file's suffix."""

from pathlib import Path

from allot.data.documents import JSON_SUFFIXES, YAML_SUFFIXES
from allot.data.text import TABLE_SUFFIXES
from allot.errors import UserError
from allot.problems.scheduling.log_settings import LogSettings
from allot.problems.scheduling.scenario_file import read_scenarios, workload_from_scenarios
from allot.problems.scheduling.workload import Workload

__all__ = ["is_job_log", "read_workload", "workload_from_scenarios"]


def is_job_log(path: Path) -> bool:
    return path.suffix.lower() in TABLE_SUFFIXES


def read_workload(path: Path, log: LogSettings) -> Workload:
    if is_job_log(path):
        from allot.problems.scheduling.log_file import read_log  # only logs pay for importing pandas

        return read_log(path, log)
    if path.suffix.lower() in JSON_SUFFIXES + YAML_SUFFIXES:
        return read_scenarios(path)
    raise UserError(
        f"{path} is not a kind of file that can be read. Give scenarios ({', '.join(JSON_SUFFIXES + YAML_SUFFIXES)}) "
        f"or a job log ({', '.join(TABLE_SUFFIXES)}); unpack an archive, and save a spreadsheet as CSV."
    )
