"""Beginning and ending a run's journal, and telling the user where it went."""

import shlex
from pathlib import Path

from rich.console import Console

from allot.tracking.journal import UPLOAD_LOG, Journal
from allot.tracking.provenance import software
from allot.tracking.store import named_uri
from allot.training.settings import TrackingSettings


def open_journal(
    folder: Path, params: dict[str, str], tags: dict[str, str | None], tracking: TrackingSettings
) -> Journal:
    journal, place = Journal(folder), folder.resolve()
    given = {name: value for name, value in tags.items() if value is not None}
    journal.start(tracking.experiment, place.name, Path.cwd(), params, software() | given | {"run_dir": str(place)})
    if tracking.enabled:
        journal.start_uploading()
    return journal


def close_journal(journal: Journal, status: str, tracking: TrackingSettings, console: Console) -> None:
    if journal.close(status, tracking.patience_seconds):
        console.print("MLflow has the run" + ("." if named_uri() else ": start `mlflow ui` in this folder."))
    elif tracking.enabled:
        console.print(
            f"MLflow did not get all of the run (see {journal.folder / UPLOAD_LOG}). It is all on disk; "
            f"send it with:\n  allot sync run={shlex.quote(str(journal.folder))}"
        )
