"""`allot solve`"""

import csv
import io
from pathlib import Path
from typing import Any

from allot.cli.policies import PolicySource, load_policy
from allot.errors import UserError
from allot.evaluation.guides import PolicyGuide
from allot.evaluation.planning import plan_file
from allot.evaluation.playing import Actor
from allot.evaluation.results import mean_metrics
from allot.evaluation.saved import problem_of
from allot.evaluation.search import Search, SearchBudget, search_notes
from allot.evaluation.terminal import make_console, print_notes
from allot.problems.protocols import Plan
from allot.reports.picture import plan_picture
from allot.runs import files
from allot.settings import Settings


class SolveSettings(Settings):
    policy: PolicySource
    input: str
    out: str | None
    log: str | None
    search: SearchBudget | None
    env: dict[str, Any]


def main(config: dict[str, Any]) -> Plan:
    config = dict(SolveSettings.checked(config))
    paths = {key: Path(config[key]).expanduser() for key in ("input", "out", "log") if config[key] is not None}
    if len({path.resolve() for path in paths.values()}) < len(paths):
        raise UserError("input=, out= and log= must be different files.")
    if any(paths[key].suffix == ".pt" for key in paths.keys() - {"input"}):
        raise UserError("out= and log= are CSV files. Writing to a .pt file could destroy a policy.")
    if "data" in config["env"]:
        raise UserError("`allot solve` reads input=. Leave out env.data.")
    policy = load_policy(config["policy"])
    problem = problem_of(policy, config["env"] | {"data": config["input"]})
    console = make_console()
    print_notes(console, problem.notes)
    act: Actor = policy.act
    if config["search"] is not None:
        print_notes(console, search_notes(problem, problem.source.planned, config["search"]))
        act = Search(problem, PolicyGuide(policy), config["search"])
    plan, episodes, log = plan_file(problem, act, "log" in paths)
    if episodes is not None:
        means = mean_metrics(episodes)
        shown = ", ".join(f"{name} {mean:,.6g}" for name, mean in means.items() if name not in ("score", "steps"))
        console.print(f"Means over {len(episodes):,} planned: {shown}")
    if "out" in paths:
        write_csv(plan, paths["out"])
        console.print(f"The plan's {len(plan.rows):,} rows are in {paths['out']}")
    if "out" in paths and plan.draw is not None:
        picture = paths["out"].with_name(f"{paths['out'].stem}_picture.png")
        files.write_file(picture, plan_picture(plan.draw))
        console.print(f"Its picture is in {picture}")
    if log is not None:
        write_csv(log, paths["log"])
        console.print(f"The log of every step is in {paths['log']}")
    return plan


def write_csv(plan: Plan, path: Path) -> None:
    text = io.StringIO()
    csv.writer(text).writerows([plan.columns, *(map(_as_text, row) for row in plan.rows)])
    with files.replacing(path) as file:
        file.write(text.getvalue().encode())


def _as_text(cell: Any) -> Any:
    """A spreadsheet would run text that starts like a formula; an apostrophe keeps it text."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell
