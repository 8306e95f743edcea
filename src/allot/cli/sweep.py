"""`allot train -m`: one folder and one parent run round the jobs that Hydra launches, and a comparison at the end."""

import multiprocessing
import os
import shlex
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from allot.cli.compare import report_on
from allot.cli.config import CommandLine
from allot.cli.sweep_job import run_job
from allot.cli.sweep_plan import SweepPlan, plan_sweep
from allot.errors import Interrupted, UserError
from allot.evaluation.terminal import make_console
from allot.tracking.journal import Journal
from allot.tracking.outcomes import OUTCOMES, Outcome, forget_outcomes, is_sweep, read_outcomes
from allot.training.tracking import close_journal, open_journal

SECONDS_TO_SAVE = 20  # how long an interrupted sweep waits for its workers
GO_ON = "The same command again finishes what is missing."


def sweep(line: CommandLine) -> None:
    plan, console = plan_sweep(line), make_console()
    with _claimed(plan.folder):
        journal, status = _open_journal(plan, line), "FAILED"
        console.print(f"The sweep is in {plan.folder}")
        try:
            with _stopping_workers(plan.folder):
                breakdown = _launch(plan)
            _conclude(plan, journal, breakdown)
            status = "FINISHED"
        except (Interrupted, KeyboardInterrupt):
            status = "KILLED"
            console.print(f"The sweep was stopped. {GO_ON}")
            raise
        finally:
            close_journal(journal, status, plan.tracking, console)


@contextmanager
def _claimed(folder: Path) -> Iterator[None]:
    if not is_sweep(folder) and folder.is_dir() and any(folder.iterdir()):
        raise UserError(f"run_dir={folder} is in use, and not by a sweep. Choose a new folder.")
    try:
        (folder / OUTCOMES).mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder / ".sweep.lock").acquire(timeout=0)
    except Timeout:
        raise UserError(f"Another process is still running the sweep in {folder}.") from None
    except OSError as error:
        raise UserError(f"Could not create the sweep's folder {folder}: {error.strerror}.") from None
    with lock:
        forget_outcomes(folder)
        yield


def _open_journal(plan: SweepPlan, typed: CommandLine) -> Journal:
    overrides = " ".join(override.removeprefix("++") for override in typed.overrides)
    return open_journal(plan.folder, plan.swept, {"overrides": overrides}, plan.tracking)


def _launch(plan: SweepPlan) -> str | None:
    """Jobs raise nothing. What is returned went wrong with the launcher: a worker was killed, or Slurm refused."""
    swept_keys = tuple(plan.swept)
    try:
        plan.line.run(lambda config: run_job(swept_keys, config))
    except UserError as error:  # a config that only some jobs could not compose
        return str(error)
    except (RuntimeError, ValueError) as error:
        return f"The launcher gave up. {GO_ON}\n{str(error).strip()}"
    return None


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


def _conclude(plan: SweepPlan, journal: Journal, breakdown: str | None) -> None:
    outcomes = read_outcomes(plan.folder)
    finished = [outcome for outcome in outcomes if outcome.merit is not None]
    journal.tags({"jobs": len(outcomes), "jobs_finished": len(finished)})
    if finished:
        report_on([plan.folder / name for name in dict.fromkeys(each.folder for each in outcomes) if name], plan.folder)
    if finished and plan.is_search:
        _announce_best(max(finished, key=lambda outcome: outcome.merit or 0), journal)
    if outcomes and all(outcome.status == "finished before" for outcome in outcomes):
        print("Every job had finished before. To train them afresh, give a new run_dir=.")
    failures = [f"{outcome}: {outcome.error}" for outcome in outcomes if outcome.error]
    if failures:
        failures.insert(0, f"{len(failures)} of {len(outcomes)} jobs failed.")
    if failures or breakdown:
        raise UserError("\n".join(filter(None, [*failures, breakdown])))


def _announce_best(best: Outcome, journal: Journal) -> None:
    journal.tags({"best": " ".join(best.swept), "best_run": best.folder})
    print(f"\nThe best on validation is {best.folder}, with:\n  {shlex.join(best.swept)}")
    print("The search flatters that score. Train these settings with other seeds before you rely on them.")
