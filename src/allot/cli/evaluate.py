"""`allot evaluate`"""

from pathlib import Path
from typing import Any

from allot.cli.policies import load_policy
from allot.errors import UserError
from allot.evaluation.saved import evaluate
from allot.evaluation.terminal import make_console, print_notes, print_results
from allot.training.folder import RunFolder


def main(config: dict[str, Any]) -> None:
    out = None if config["out"] is None else Path(config["out"]).expanduser()
    if out is not None and RunFolder(out).checkpoints.is_dir():
        raise UserError(f"out={out} is a run folder, whose results.json would be lost. Choose another folder.")
    results = evaluate(load_policy(config["policy"]), config["env"])
    console = make_console()
    print_notes(console, results.notes)
    print_results(console, results)
    if out is not None:
        results.write(out)
        console.print(f"\nresults.json is in {out}")
