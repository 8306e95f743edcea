"""`allot compare`, and the comparison that ends a sweep."""

import glob
import os
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pydantic import Field, field_validator

from allot.errors import UserError
from allot.reports.comparison import Comparison, compare_runs
from allot.reports.comparison_report import comparison_files
from allot.reports.comparison_tables import groups_table, improvements_table
from allot.reports.terminal import make_console, print_notes, print_table
from allot.runs import names
from allot.runs.adoption import adopt_files
from allot.runs.files import disk_faults_explained
from allot.runs.folder import new_folder
from allot.runs.mlflow_store import download_runs
from allot.runs.ownership import Output
from allot.runs.record import RECORD_FILES, RunRecord, is_finished
from allot.settings import Settings


class CompareSettings(Settings):
    runs: list[str] = Field(min_length=1)
    out: str | None

    @field_validator("runs", mode="before")
    @classmethod
    def _between_commas(cls, runs: Any) -> Any:
        if not isinstance(runs, str):
            return runs
        return [runs] if Path(runs).expanduser().exists() else list(filter(None, runs.split(",")))


@disk_faults_explained()
def compare(settings: CompareSettings) -> list[Comparison]:
    output = None if settings.out is None else Output(Path(settings.out).expanduser(), "compare")
    if output is not None:
        adopt_files(output.path)
        output.claim(names.COMPARISON_FILES)
    with TemporaryDirectory() as scratch:
        folders = {folder.resolve(): folder for source in settings.runs for folder in _folders(source, Path(scratch))}
        return compare_folders(list(folders.values()), output)


def compare_folders(folders: Sequence[Path], output: Output | None) -> list[Comparison]:
    records, left_out = _records(folders)
    comparisons = compare_runs(records)
    files = comparison_files(comparisons, left_out)
    output = output or Output(new_folder("comparison"), "compare")
    output.write(files)

    console = make_console()
    for comparison in comparisons:
        console.print()
        for table in filter(None, (groups_table(comparison), improvements_table(comparison))):
            print_table(console, table)
        print_notes(console, comparison.notes)
    print_notes(console, left_out)
    console.print(f"\n{', '.join(names.COMPARISON_FILES)} and figures/ are in {output.path}")
    return comparisons


def _records(folders: Sequence[Path]) -> tuple[list[RunRecord], list[str]]:
    """Those of the finished runs, and a note on the others."""
    records, unfinished, left_out = [], [], []
    for folder in folders:
        try:
            if is_finished(folder):
                records.append(RunRecord.read(folder))
            else:
                unfinished.append(folder.name)
        except (UserError, OSError) as error:
            left_out.append(f"Left out {folder.name}: {error}")
    if unfinished:
        left_out.append(f"Left out, as they have not finished: {', '.join(unfinished)}.")
    if not records:
        raise UserError(f"No run has finished and can be read. {' '.join(left_out)} Go on with `allot train resume=`.")
    return records, left_out


def _folders(source: str, scratch: Path) -> list[Path]:
    if source.startswith("runs:/"):
        return download_runs(source.removeprefix("runs:/").strip("/"), RECORD_FILES, scratch)
    path = Path(source).expanduser()
    roots = [path] if path.exists() else map(Path, glob.glob(str(path)))  # noqa: PTH207  (it may be absolute)
    found = sorted(folder for root in roots for folder in _runs_in(root))
    if not found:
        raise UserError(f"runs={source} names no training run. Give run folders, or a folder that holds some.")
    return found


def _runs_in(root: Path) -> list[Path]:
    """A folder that may not be read counts as one, so that it is named among those left out."""
    if root.is_dir() and not os.access(root, os.R_OK | os.X_OK):
        return [root]
    return [file.parent for file in root.rglob(names.CONFIG) if _has_history(file.parent)]


def _has_history(folder: Path) -> bool:
    return (folder / names.HISTORY).is_file() or (folder / names.JOURNAL).is_file()
