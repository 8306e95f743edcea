"""A sweep: one folder and one parent run round the jobs that a launcher starts, and a comparison at the end."""

import multiprocessing
import os
import shlex
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from rich.console import Console

from allot.errors import Interrupted, UserError
from allot.reports.terminal import make_console
from allot.runs import names
from allot.runs.adoption import adopt_files
from allot.runs.files import disk_faults_explained
from allot.runs.outcomes import Outcome, forget_outcomes, is_sweep, read_outcomes
from allot.runs.ownership import Output
from allot.runs.tracking import OpenRun, TrackingSettings, open_run
from allot.workflows.compare import compare_folders

SECONDS_TO_SAVE = 20  # how long an interrupted sweep waits for its workers
GO_ON = "The same command again finishes what is missing."


@dataclass(frozen=True)
class SweepSettings:
    folder: Path
    swept: dict[str, str]  # each swept key, and its values as typed
    overrides: tuple[str, ...]  # all that was typed
    tracking: TrackingSettings
    is_search: bool


@disk_faults_explained()
def sweep(settings: SweepSettings, launch: Callable[[], str | None]) -> None:
    """`launch` has `sweep_job.run_job` called for every job. It returns what went wrong with the launcher itself."""
    settings.tracking.check_store()
    output, console = _claimed(settings.folder), make_console()
    tags = {"overrides": " ".join(settings.overrides)}
    with open_run(output, settings.tracking, settings.swept, tags, console.print) as run:
        forget_outcomes(output.path)
        console.print(f"The sweep is in {output.path}")
        try:
            with _stopping_workers(output.path):
                breakdown = launch()
            _conclude(run, settings.is_search, breakdown, console)
        except Interrupted, KeyboardInterrupt:
            console.print(f"The sweep was stopped. {GO_ON}")
            raise


def _claimed(folder: Path) -> Output:
    """A sweep's own files are those of a comparison."""
    if not is_sweep(folder) and folder.is_dir() and any(folder.iterdir()):
        raise UserError(f"run_dir={folder} is in use, and not by a sweep. Choose a new folder.")
    adopt_files(folder)
    output = Output(folder, "compare")
    output.claim(names.COMPARISON_FILES)
    (folder / names.OUTCOMES).mkdir(parents=True, exist_ok=True)
    return output


@contextmanager
def _stopping_workers(folder: Path) -> Iterator[None]:
    """Joblib kills its workers at Ctrl-C, and leaves them running at SIGTERM. Here they save first."""

    def running() -> set[int]:
        return {outcome.number for outcome in read_outcomes(folder) if outcome.status == "running"}

    def stop(number: int, frame: object) -> None:
        jobs, deadline = running(), time.monotonic() + SECONDS_TO_SAVE
        for worker in (workers := multiprocessing.active_children()):
            os.kill(worker.pid, signal.SIGINT)  # type: ignore[arg-type]
        while workers and jobs & running() and time.monotonic() < deadline:
            time.sleep(0.05)
        raise Interrupted(number)

    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    earlier = {number: signal.signal(number, stop) for number in numbers}
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


def _conclude(run: OpenRun, is_search: bool, breakdown: str | None, console: Console) -> None:
    folder = run.output.path
    outcomes = read_outcomes(folder)
    finished = [outcome for outcome in outcomes if outcome.merit is not None]
    run.tag({"jobs": len(outcomes), "jobs_finished": len(finished)})
    if finished:
        jobs = dict.fromkeys(outcome.folder for outcome in outcomes if outcome.folder)
        compare_folders([folder / job for job in jobs], run.output)
    if finished and is_search:
        run.output.adopt([names.SEARCH_RESULT])
        _announce_best(max(finished, key=lambda outcome: outcome.merit or 0), run, console)
    if outcomes and all(outcome.status == "finished before" for outcome in outcomes):
        console.print("Every job had finished before. To train them afresh, give a new run_dir=.")

    failures = [f"{outcome}: {outcome.error}" for outcome in outcomes if outcome.error]
    if failures:
        failures.insert(0, f"{len(failures)} of {len(outcomes)} jobs failed.")
    if breakdown or not outcomes:
        failures.append(breakdown or f"No job reported to {folder}. The workers must see that folder.")
    if failures:
        raise UserError("\n".join(failures))


def _announce_best(best: Outcome, run: OpenRun, console: Console) -> None:
    run.tag({"best": " ".join(best.swept), "best_run": best.folder})
    console.print(f"\nThe best on validation is {best.folder}, with:\n  {shlex.join(best.swept)}")
    console.print("The search flatters that score. Train these settings with other seeds before you rely on them.")
