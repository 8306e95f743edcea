"""`allot solve`: a policy's plan for a file."""

from pathlib import Path
from typing import Any

from rich.console import Console

from allot.errors import UserError
from allot.evaluation.guides import PolicyGuide
from allot.evaluation.planning import Solution, plan_file
from allot.evaluation.playing import Actor
from allot.evaluation.saved import problem_of
from allot.evaluation.search import Search, SearchBudget, search_notes
from allot.problems.protocols import Plan
from allot.reports.picture import plan_picture
from allot.reports.spreadsheets import as_csv
from allot.reports.tables import plan_summary
from allot.reports.terminal import make_console, print_notes
from allot.runs.files import disk_faults_explained
from allot.runs.ownership import single_file
from allot.settings import Settings
from allot.workflows.policies import PolicySource, load_policy, threads_for

NOT_CSV = (".pt", ".onnx", ".xlsx", ".xls", ".ods", ".parquet", ".json", ".jsonl", ".yaml", ".yml", ".gz", ".png")


class SolveSettings(Settings):
    policy: PolicySource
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
    policy, console = load_policy(settings.policy), make_console()
    problem = problem_of(policy, settings.env | {"data": settings.input})
    print_notes(console, problem.notes)
    actor: Actor = policy.act
    if settings.search is not None:
        print_notes(console, search_notes(problem, problem.source.planned, settings.search))
        actor = Search(problem, PolicyGuide(policy), settings.search)

    with threads_for(policy):
        solution = plan_file(problem, actor, with_log="log" in paths)
    if solution.episodes is not None:
        console.print(plan_summary(problem, solution.episodes))
        if problem.source.seen_before:
            console.print("The policy was trained on part of this file. For a fair score, use `allot evaluate`.")
    _write(solution, paths, console)
    return solution.plan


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
