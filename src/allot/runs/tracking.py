"""Opening and closing a run. Training, an evaluation and a sweep all do it here."""

import shlex
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import Field

from allot.errors import Interrupted, UserError
from allot.runs import names
from allot.runs.history import History, Status
from allot.runs.journal import Journal, read_progress, read_start
from allot.runs.mlflow_store import named_uri
from allot.runs.ownership import Output
from allot.runs.provenance import as_params, software
from allot.secrets import redacted
from allot.settings import PositiveNumber, Settings

LONGEST_EXPERIMENT_NAME = 250  # MLflow's databases hold 256 characters


class TrackingSettings(Settings):
    enabled: bool
    experiment: str = Field(pattern=r"^[^\x00-\x1f]*\S[^\x00-\x1f]*$", max_length=LONGEST_EXPERIMENT_NAME)
    patience_seconds: PositiveNumber

    def check_store(self) -> None:
        if self.enabled:
            named_uri()


@dataclass
class OpenRun:
    """Where a run puts its figures. The journal feeds MLflow. The history, which only training keeps, feeds Allot."""

    output: Output
    journal: Journal
    history: History | None

    def log(self, values: Mapping[str, float], step: int) -> None:
        self.journal.metrics(values, step)
        if self.history is not None:
            self.history.add(values, step)

    def tag(self, values: Mapping[str, Any]) -> None:
        self.journal.tags(values)

    def save_history(self, status: Status = "RUNNING") -> None:
        if self.history is not None:
            self.history.status = status
            self.output.write({names.HISTORY: self.history.as_json()})


@contextmanager
def open_run(
    output: Output,
    tracking: TrackingSettings,
    settings: Mapping[str, Any],
    tags: Mapping[str, str | None],
    say: Callable[[str], object],
    history: History | None = None,
    home: Path | None = None,
) -> Iterator[OpenRun]:
    """Lock the folder, and go on with its journal. How the block ends is the run's status.

    `home` holds the default MLflow store, and is the current folder unless given.
    """
    with output.locked():
        output.reserve(names.TRACKING_FILES)
        place, journal = output.path.resolve(), Journal(output.path)
        given = {name: value for name, value in tags.items() if value is not None}
        all_tags = software() | given | {"run_dir": str(place)}
        journal.start(tracking.experiment, place.name, home or Path.cwd(), as_params(settings), all_tags)
        if tracking.enabled:
            journal.start_uploading(tracking.patience_seconds)

        run = OpenRun(output, journal, history)
        status: Status = "FAILED"
        try:
            run.save_history()
            yield run
            run.save_history("FINISHED")
            status = "FINISHED"
        except Interrupted, KeyboardInterrupt:
            status = "KILLED"
            raise
        except Exception as error:
            run.tag({"error": describe(error)})
            raise
        finally:
            if status != "FINISHED":
                with suppress(UserError, OSError):  # a full disk may be what ended the run
                    run.save_history(status)
            has_arrived = journal.close(status)
            if tracking.enabled:
                say(_arrival_note(output.path) if has_arrived else _sync_note(output.path))


def describe(error: Exception) -> str:
    return str(error) if isinstance(error, UserError) else str(UserError(f"{type(error).__name__}: {error}"))


def _arrival_note(folder: Path) -> str:
    asked, used = (read_start(folder) or {}).get("experiment"), read_progress(folder).get("experiment")
    where = f", in the experiment {used}, since {asked} was deleted" if used not in (asked, None) else ""
    return f"MLflow has the run{where}" + ("." if named_uri() else ": start `mlflow ui` in this folder.")


def _sync_note(folder: Path) -> str:
    return redacted(
        f"MLflow did not get all of the run (see {folder / names.UPLOAD_LOG}). It is all on disk; "
        f"send it with:\n  allot sync run={shlex.quote(str(folder))}"
    )
