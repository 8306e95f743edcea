"""Each command: a config goes in, and its workflow gets typed settings. Each imports only what it needs."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from allot.secrets import secrets_masked

if TYPE_CHECKING:
    from allot.cli.command_line import Composed
    from allot.evaluation.results import Results
    from allot.problems.protocols import Plan
    from allot.reports.comparison import Comparison
    from allot.workflows.train import Run


def run_config(composed: Composed) -> dict[str, Any]:
    """What a run records: its settings, what was typed and what was chosen, but not where it lies."""
    config = {key: value for key, value in composed.values.items() if key not in ("resume", "run_dir")}
    return config | {"overrides": composed.overrides, "choices": composed.choices}


@secrets_masked()
def train(composed: Composed) -> Run:
    from allot.workflows import train as workflow
    from allot.workflows.learner import TrainSettings

    settings = TrainSettings.checked(run_config(composed))
    resume, run_dir = (_path(composed.values[key]) for key in ("resume", "run_dir"))
    return workflow.train(settings, run_dir) if resume is None else workflow.resume(resume, settings)


@secrets_masked()
def evaluate(values: dict[str, Any]) -> Results:
    from allot.workflows.evaluate import EvaluateSettings, evaluate

    return evaluate(EvaluateSettings.checked(values))


@secrets_masked()
def solve(values: dict[str, Any]) -> Plan:
    from allot.workflows.solve import SolveSettings, solve

    return solve(SolveSettings.checked(values))


@secrets_masked()
def export(values: dict[str, Any]) -> Path:
    from allot.workflows.export import ExportSettings, export

    return export(ExportSettings.checked(values))


def compare(values: dict[str, Any]) -> list[Comparison]:
    from allot.workflows.compare import CompareSettings, compare

    return compare(CompareSettings.checked(values))


@secrets_masked()
def check(values: dict[str, Any]) -> None:
    from allot.workflows.check import CheckSettings, check

    check(CheckSettings.checked({key: value for key, value in values.items() if key != "curriculum"}))


def sync(values: dict[str, Any]) -> None:
    from allot.workflows.sync import SyncSettings, sync

    sync(SyncSettings.checked(values))


def _path(value: Any) -> Path | None:
    return None if value is None else Path(str(value)).expanduser()
