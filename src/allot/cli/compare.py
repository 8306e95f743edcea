"""`allot compare`, and the comparison that ends a sweep."""

import glob
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pydantic import Field

from allot.cli.solve import write_csv
from allot.errors import UserError
from allot.evaluation.terminal import make_console, print_notes, print_table
from allot.problems.protocols import Plan
from allot.reports.comparison import Comparison, compare_runs
from allot.reports.comparison_report import write_comparison
from allot.reports.comparison_tables import groups_table, improvements_table, per_seed_rows
from allot.reports.finished import CONFIG, RESULTS, FinishedRun, is_finished
from allot.settings import Settings
from allot.tracking.journal import JOURNAL
from allot.tracking.store import download_runs


class CompareSettings(Settings):
    runs: list[str] = Field(min_length=1)
    out: str | None


def main(config: dict[str, Any]) -> list[Comparison]:
    if isinstance(runs := config["runs"], str):
        config["runs"] = [runs] if Path(runs).expanduser().exists() else list(filter(None, runs.split(",")))
    settings = CompareSettings.checked(config)
    out = Path(settings.out or f"runs/{datetime.now():%Y-%m-%d_%H-%M-%S}_comparison").expanduser()
    with TemporaryDirectory() as scratch:
        folders = {folder.resolve(): folder for source in settings.runs for folder in _folders(source, Path(scratch))}
        return report_on(list(folders.values()), out)


def report_on(folders: Sequence[Path], out: Path) -> list[Comparison]:
    finished = list(filter(is_finished, folders))
    if not finished:
        raise UserError(f"No run has finished among {', '.join(map(str, folders))}. Go on with `allot train resume=`.")
    unfinished = ", ".join(folder.name for folder in folders if folder not in finished)
    left_out = [f"Left out, as they have not finished: {unfinished}."] if unfinished else []
    comparisons = compare_runs([FinishedRun.read(folder) for folder in finished])
    write_comparison(comparisons, left_out, out)
    write_csv(Plan(*per_seed_rows(comparisons)), out / "per_seed.csv")

    console = make_console()
    for comparison in comparisons:
        console.print()
        for table in filter(None, (groups_table(comparison), improvements_table(comparison))):
            print_table(console, table)
        print_notes(console, comparison.notes)
    print_notes(console, left_out)
    console.print(f"\ncomparison.html, comparison.tex, per_seed.csv and figures/ are in {out}")
    return comparisons


def _folders(source: str, scratch: Path) -> list[Path]:
    if source.startswith("runs:/"):
        return download_runs(source.removeprefix("runs:/").strip("/"), (CONFIG, RESULTS, JOURNAL), scratch)
    path = Path(source).expanduser()
    roots = [path] if path.exists() else map(Path, glob.glob(str(path)))  # noqa: PTH207  (it may be absolute)
    found = sorted(file.parent for root in roots for file in root.rglob(JOURNAL) if file.with_name(CONFIG).is_file())
    if not found:
        raise UserError(f"runs={source} names no training run. Give run folders, or a folder that holds some.")
    return found
