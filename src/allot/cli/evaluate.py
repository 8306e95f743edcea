"""`allot evaluate`"""

from pathlib import Path
from typing import Any

from allot.cli.policies import load_policy
from allot.errors import UserError
from allot.evaluation.saved import evaluate
from allot.evaluation.terminal import make_console, print_notes, print_results
from allot.reports.report import write_report
from allot.settings import Settings
from allot.training.folder import RunFolder


class EvaluateSettings(Settings):
    policy: str
    out: str | None
    env: dict[str, Any]


def main(config: dict[str, Any]) -> None:
    config = EvaluateSettings.checked(config).model_dump()
    out = None if config["out"] is None else Path(config["out"]).expanduser()
    if out is not None and RunFolder(out).checkpoints.is_dir():
        raise UserError(f"out={out} is a run folder, whose results.json would be lost. Choose another folder.")
    policy, source = load_policy(config["policy"]), Path(config["policy"]).expanduser()
    problem, results = evaluate(policy, config["env"])
    if out is not None:
        results.write(out)
        write_report(problem, policy, results, out, run=source if source.is_dir() else None)
    console = make_console()
    print_notes(console, results.notes)
    print_results(console, results)
    if out is not None:
        console.print(f"\nThe results are in {out}")
