"""`allot solve`: a plan for a file, by what is recommended."""

from pathlib import Path
from typing import Any, cast

from rich.console import Console

from allot.errors import UserError
from allot.evaluation.choice import POLICY
from allot.evaluation.contest import guide_of
from allot.evaluation.planning import Solution, plan_file
from allot.evaluation.playing import Actor
from allot.evaluation.rule_book import RuleBook
from allot.evaluation.rules import TunedRules, as_tuned
from allot.evaluation.saved import Saved, choose_anew, problem_of
from allot.evaluation.search import Search, SearchBudget, search_notes
from allot.networks.policy import Policy
from allot.problems.problem import Problem
from allot.problems.protocols import Advises, Plan
from allot.problems.registry import changed_keys, make_problem, refuse_idle
from allot.reports.picture import plan_picture
from allot.reports.spreadsheets import as_csv
from allot.reports.tables import plan_summary
from allot.reports.terminal import make_console, print_notes
from allot.runs.files import disk_faults_explained
from allot.runs.ownership import single_file
from allot.settings import Settings
from allot.workflows.policies import PolicySource, followed, load_saved, require_problem, threads_for

NOT_CSV = (".pt", ".onnx", ".xlsx", ".xls", ".ods", ".parquet", ".json", ".jsonl", ".yaml", ".yml", ".gz", ".png")


class SolveSettings(Settings):
    policy: PolicySource | None
    rule: str | None
    input: str
    out: str | None
    log: str | None
    search: SearchBudget | None
    env: dict[str, Any]


@disk_faults_explained()
def solve(settings: SolveSettings) -> Plan:
    if "data" in settings.env:
        raise UserError("`allot solve` reads input=. Leave out env.data.")
    paths = _claimed_paths(settings)
    console = make_console()
    saved: Saved
    if settings.policy is None:
        problem, saved = _rules_alone(settings)
    else:
        saved = load_saved(settings.policy)
        followed(saved, settings.rule)  # a wrong name is refused before the file is read
        problem = problem_of(saved, settings.env | {"data": settings.input})
    name, reason = followed(saved, settings.rule)
    policy, rules = saved if isinstance(saved, Policy) else None, cast(TunedRules, saved.rules)
    print_notes(console, problem.notes)
    actor: Actor = policy.act if policy and name == POLICY else as_tuned(problem, rules, name)
    if settings.search is not None:
        print_notes(console, search_notes(problem, problem.source.planned, settings.search))
        actor = Search(problem, guide_of(problem, policy, rules, name), settings.search)
    console.print(reason)

    with threads_for(policy):
        solution = plan_file(problem, actor, with_log="log" in paths)
    if solution.episodes is not None:
        console.print(plan_summary(problem, solution.episodes))
        if problem.source.seen_before:
            console.print("Part of this file was trained or tuned on. For a fair score, use `allot evaluate`.")
    _write(solution, paths, console)
    return solution.plan


def _rules_alone(settings: SolveSettings) -> tuple[Problem, RuleBook]:
    """The rules are tuned on the file itself or, if that is too small, on generated instances."""
    require_problem(settings.env, "solve")
    problem = make_problem(**{**settings.env, "data": settings.input})
    refuse_idle(problem, changed_keys(problem.settings))
    asked = next((rule for rule in problem.rules if rule.name == settings.rule), None)
    if asked is not None and not asked.parameter_names:  # there is nothing to tune or to choose
        return problem, RuleBook.of(problem, {"parameters": {asked.name: {}}, "recommended": None})
    is_tunable = problem.source.is_large_enough and not isinstance(problem, Advises)
    problem.notes += (f"The rules were tuned and chosen on {'this file' if is_tunable else 'generated instances'}.",)
    return problem, RuleBook.of(problem, choose_anew(problem if is_tunable else make_problem(**settings.env)))


def _claimed_paths(settings: SolveSettings) -> dict[str, Path]:
    """Those of `out`, `log` and `picture` that will be written."""
    source = Path(settings.input).expanduser()
    paths = {key: Path(name).expanduser() for key, name in (("out", settings.out), ("log", settings.log)) if name}
    if len({path.resolve() for path in (source, *paths.values())}) <= len(paths):
        raise UserError("input=, out= and log= must be different files.")
    for key, path in paths.items():
        single_file(path, "solve")
        if path.suffix.lower() in NOT_CSV:
            raise UserError(f"{key}={path} would hold CSV, which its name hides. End it in .csv.")
    if "out" in paths:
        paths["picture"] = paths["out"].with_name(f"{paths['out'].stem}_picture.png")
        single_file(paths["picture"], "solve")
    return paths


def _write(solution: Solution, paths: dict[str, Path], console: Console) -> None:
    def write(key: str, content: bytes, what: str) -> None:
        single_file(paths[key], "solve").write({paths[key].name: content})
        console.print(f"{what} in {paths[key]}")

    plan, _, log = solution
    if "out" in paths:
        write("out", as_csv(plan.columns, plan.rows), f"The plan's {len(plan.rows):,} rows are")
    if "out" in paths and plan.draw is not None:
        write("picture", plan_picture(plan.draw), "Its picture is")
    if log is not None:
        write("log", as_csv(log.columns, log.rows), "The log of every step is")
