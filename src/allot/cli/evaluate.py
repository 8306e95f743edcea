"""`allot evaluate`"""

import itertools
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

from pydantic import PositiveFloat

from allot.cli.policies import PolicySource, load_policy
from allot.errors import UserError
from allot.evaluation.contest import hold_contest, solve_exactly, with_search
from allot.evaluation.results import Results
from allot.evaluation.saved import prepare_contest
from allot.evaluation.search import SearchBudget, search_notes
from allot.evaluation.terminal import make_console, print_notes, print_results
from allot.problems.problem import Problem
from allot.problems.registry import stored_settings
from allot.reports.report import write_report
from allot.runs.files import write_file
from allot.settings import Settings
from allot.tracking.journal import JOURNAL, PROGRESS, Journal
from allot.tracking.outcomes import is_sweep
from allot.tracking.provenance import flattened
from allot.training.folder import RunFolder
from allot.training.settings import TrackingSettings
from allot.training.tracking import close_journal, open_journal


class EvaluateSettings(Settings):
    policy: PolicySource
    out: str | None
    include_seen: bool
    search: SearchBudget | None
    exact: PositiveFloat | None
    env: dict[str, Any]
    tracking: TrackingSettings


def main(config: dict[str, Any]) -> Results:
    settings = EvaluateSettings.checked(config)
    out = None if settings.out is None else Path(settings.out).expanduser()
    if out is not None and (RunFolder(out).checkpoints.is_dir() or is_sweep(out)):
        raise UserError(f"out={out} is a run folder or a sweep's, whose records would be lost. Choose another folder.")
    policy = load_policy(settings.policy)
    console = make_console()
    if settings.exact is not None:
        console.print(f"The exact solver may take {settings.exact:g} s for each instance.")
    problem, rules, sample = prepare_contest(policy, settings.env, settings.include_seen)
    if settings.search is not None:  # whatever can be refused is refused before the long work
        sample = sample._replace(notes=(*sample.notes, *search_notes(problem, sample.tickets, settings.search)))
    solved = None if settings.exact is None else solve_exactly(problem, rules, sample.tickets, settings.exact)
    results = replace(hold_contest(problem, policy, rules, sample), solved=solved)
    if settings.search is not None:
        results = with_search(results, problem, policy, settings.search)
    print_notes(console, results.notes)
    print_results(console, results)

    out = out or _new_folder(problem.settings.name)
    write_file(out / "results.json", results.as_json())
    journal, status = _open_journal(out, settings, problem), "FAILED"  # MLflow loads while the report is drawn
    try:
        journal.metrics({f"test/{name}": score for name, score in results.scores.items()}, policy.step)
        journal.tags({"verdict": results.verdict})
        source = Path(settings.policy).expanduser() if isinstance(settings.policy, str) else None
        write_report(problem, policy, results, out, run=source if source and source.is_dir() else None)
        console.print(f"\nThe results and report.html are in {out}")
        status = "FINISHED"
    finally:
        close_journal(journal, status, settings.tracking, console)
    return results


def _new_folder(problem: str) -> Path:
    name = f"{datetime.now():%Y-%m-%d_%H-%M-%S}_{problem}_evaluation"
    folder = Path("runs") / name
    for attempt in itertools.count(2):
        try:
            folder.mkdir(parents=True)
            break
        except FileExistsError:
            folder = folder.with_name(f"{name}-{attempt}")
        except OSError as error:
            raise UserError(f"Could not create {folder}: {error.strerror}. Name another folder with out=.") from None
    return folder


def _open_journal(out: Path, settings: EvaluateSettings, problem: Problem) -> Journal:
    for name in (JOURNAL, PROGRESS):  # an earlier evaluation in this folder keeps its own run in MLflow
        (out / name).unlink(missing_ok=True)
    source = settings.policy if isinstance(settings.policy, str) else "in memory"
    keys = settings.model_dump(exclude={"policy"}) | {"policy": source, "env": stored_settings(problem)}
    return open_journal(out, flattened(keys), {"data.sha256": problem.source.data_hash}, settings.tracking)
