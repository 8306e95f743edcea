"""`allot evaluate`: the rules beside each other, or beside a saved policy."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import NonNegativeInt, PositiveFloat
from rich.console import Console

from allot.errors import UserError
from allot.evaluation.contest import hold_contest, solve_exactly, with_search
from allot.evaluation.results import Results
from allot.evaluation.rule_book import RuleBook
from allot.evaluation.rules import TunedRules
from allot.evaluation.saved import RULES_RETUNED, choose_anew, prepare_contest
from allot.evaluation.search import SearchBudget, search_notes
from allot.networks.policy import Policy
from allot.problems.problem import Problem
from allot.problems.registry import changed_keys, make_problem, refuse_idle, require_trainable, stored_settings
from allot.problems.source import Sample
from allot.reports.report import report_files
from allot.reports.terminal import make_console, print_notes, print_results
from allot.runs import names
from allot.runs.adoption import adopt_files, is_training_run
from allot.runs.files import disk_faults_explained
from allot.runs.folder import new_folder
from allot.runs.history import History
from allot.runs.outcomes import is_sweep
from allot.runs.ownership import Output
from allot.runs.tracking import OpenRun, TrackingSettings, open_run
from allot.settings import Settings
from allot.workflows.policies import PolicySource, load_saved, require_problem, run_folder_of, threads_for


class EvaluateSettings(Settings):
    policy: PolicySource | None
    seed: NonNegativeInt | None
    out: str | None
    search: SearchBudget | None
    exact: PositiveFloat | None
    env: dict[str, Any]
    include_seen: bool
    tracking: TrackingSettings


@disk_faults_explained()
def evaluate(settings: EvaluateSettings) -> Results:
    settings.tracking.check_store()
    output = None if settings.out is None else _claimed(Path(settings.out).expanduser())
    console = make_console()
    if settings.policy is None:
        saved, (problem, rules, sample) = None, _rules_alone(settings, console)
    elif settings.seed is not None:
        raise UserError("seed= applies only when the rules are tuned without a policy. Leave it out.")
    else:
        saved = load_saved(settings.policy)
        problem, rules, sample = prepare_contest(saved, settings.env, settings.include_seen)
    policy = saved if isinstance(saved, Policy) else None
    # Whatever can be refused is refused before a run exists. Batching refuses instances that cannot be played.
    problem.batches(sample.tickets)
    if settings.search is not None:
        sample = sample._replace(notes=(*sample.notes, *search_notes(problem, sample.tickets, settings.search)))
    solved = None
    if settings.exact is not None:
        console.print(f"The exact solver may take {settings.exact:g} s for each instance.")
        solved = solve_exactly(problem, rules, sample.tickets, settings.exact)

    output = output or Output(new_folder(f"{problem.settings.name}_evaluation"), "evaluate")
    with _new_run(output, settings, problem, console) as run, threads_for(policy):  # MLflow loads meanwhile
        results = replace(hold_contest(problem, policy, rules, sample), solved=solved)
        if settings.search is not None:
            results = with_search(results, problem, policy, settings.search)
        print_notes(console, results.notes)
        print_results(console, results)
        run.log({f"test/{name}": score for name, score in results.scores.items()}, policy.step if policy else 0)
        run.tag({"verdict": results.verdict, "recommended": results.recommended})

        output.remove(names.RESULT_FILES)
        output.write({names.RESULTS: results.as_json()})
        if saved is None or RULES_RETUNED[RuleBook] in sample.notes:
            output.write({names.RULES: RuleBook.of(problem, results.tested_rules).encoded()})
        elif run_folder_of(settings.policy) is None or not output.path.samefile(str(run_folder_of(settings.policy))):
            output.remove([names.RULES])  # of an earlier evaluation, which these results do not describe
        trained_in = run_folder_of(settings.policy)
        output.write(report_files(problem, policy, results, History.read(trained_in), trained_in))
        console.print(f"\nThe results and report.html are in {output.path}")
    return results


def _rules_alone(settings: EvaluateSettings, console: Console) -> tuple[Problem, TunedRules, Sample]:
    if settings.include_seen:
        raise UserError("include_seen=true applies only with policy=. Without one, the test is never tuned on.")
    require_problem(settings.env, "evaluate")
    problem = make_problem(**settings.env)
    refuse_idle(problem, changed_keys(problem.settings))
    require_trainable(problem)
    console.print(f"Tuning the rules of {problem.settings.name}, and choosing among them on validation.")
    return problem, choose_anew(problem, seed=settings.seed or 0), problem.source.test


def _claimed(folder: Path) -> Output:
    if is_training_run(folder) or is_sweep(folder):
        raise UserError(f"out={folder} is a run folder or a sweep's, whose records would be lost. Choose another.")
    adopt_files(folder)
    output = Output(folder, "evaluate")
    output.claim([*names.RESULT_FILES, names.RULES, *names.TRACKING_FILES])
    return output


@contextmanager
def _new_run(output: Output, settings: EvaluateSettings, problem: Problem, console: Console) -> Iterator[OpenRun]:
    """An earlier evaluation in the same folder keeps its own run in MLflow."""
    source = "in memory" if isinstance(settings.policy, Policy) else settings.policy
    params = settings.model_dump(exclude={"policy", "env"}) | {"policy": source, "env": stored_settings(problem)}
    with output.locked():
        output.remove(names.TRACKING_FILES)
        with open_run(
            output, settings.tracking, params, {"data.sha256": problem.source.data_hash}, console.print
        ) as run:
            yield run
