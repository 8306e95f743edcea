"""Copies a run folder's journal and files to MLflow. As a program, it follows the journal until its input closes."""

import json
import re
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any

from filelock import FileLock, Timeout

from allot.errors import UserError
from allot.runs import names
from allot.runs.files import write_file
from allot.runs.journal import Event, read_events, read_progress, read_start
from allot.runs.mlflow_store import PARENT_TAG, open_client, open_experiment
from allot.runs.outcomes import is_sweep
from allot.runs.ownership import Output, writer_of
from allot.runs.tracking import describe
from allot.secrets import Redacting

if TYPE_CHECKING:
    from mlflow.entities import Run

NOT_UPLOADED = (names.RESUME, names.PROGRESS, names.UPLOAD_LOG)  # the first holds the replay
INTERVAL_SECONDS, RETRY_SECONDS = 3.0, 1.0
LONGEST_NAME = 250
LOCK = ".upload.lock"


class Uploader:
    def __init__(self, folder: Path, parent: Uploader | None = None) -> None:
        self.folder, self.parent = folder, parent
        if (start := read_start(folder)) is None:
            raise UserError(f"The first line of {folder / names.JOURNAL} is damaged. Resuming the run mends that.")
        self.start = start
        own_home = Path(start["home"]) if Path(start["home"]).is_dir() else Path.cwd()
        self.home: Path = parent.home if parent else own_home
        self.client = open_client(self.home)
        self.progress = read_progress(folder)

    def was_deleted(self) -> bool:
        """Whether someone has deleted the run in MLflow, and nothing has happened here since."""
        run = self._known_run()
        return run is not None and not _is_active(run) and not read_events(self.folder, self.progress["offset"])[0]

    def connect(self) -> None:
        """Find the run in MLflow. In another store, or after it was deleted, the journal is sent from its start."""
        run = self._known_run()
        if run is None or not _is_active(run):
            experiment_id, experiment = open_experiment(self.client, self.start["experiment"], self.home)
            run = self.client.create_run(experiment_id, int(self.start["time"] * 1000), run_name=self.start["name"])
            self._note_progress(run_id=run.info.run_id, offset=0, experiment=experiment)
        self.run_id, self.is_running = run.info.run_id, run.info.status == "RUNNING"
        if self.parent and run.data.tags.get(PARENT_TAG) != self.parent.run_id:
            self.client.set_tag(self.run_id, PARENT_TAG, self.parent.run_id)

    def _known_run(self) -> Run | None:
        from mlflow.exceptions import MlflowException

        try:
            return self.client.get_run(self.progress["run_id"]) if self.progress else None
        except MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                raise
            return None

    def _note_progress(self, **news: Any) -> None:
        self.progress |= news
        write_file(self.folder / names.PROGRESS, json.dumps(self.progress).encode())

    def send_events(self) -> None:
        events, end = read_events(self.folder, self.progress["offset"])
        if not events:
            return
        if not self.is_running:
            self.client.update_run(self.run_id, "RUNNING")
            self.is_running = True
        self._log(_by_name(events))
        self._note_progress(offset=end)

    def _log(self, groups: list[tuple[str, list[Any]]]) -> None:
        """One name that MLflow refuses drops its whole batch, so a refused batch is halved until that one is found."""
        from mlflow.exceptions import MlflowException

        batch: dict[str, list[Any]] = {"metrics": [], "params": [], "tags": []}
        for kind, entries in groups:
            batch[kind] += entries
        try:
            self.client.log_batch(self.run_id, **batch)  # type: ignore[arg-type]
        except MlflowException as error:
            if error.error_code != "INVALID_PARAMETER_VALUE" or not _is_active(self.client.get_run(self.run_id)):
                raise
            if len(groups) > 1:
                self._log(groups[: len(groups) // 2])
                self._log(groups[len(groups) // 2 :])
            else:
                print(f"MLflow refused one of the {groups[0][0]}, which stays in the journal: {error}", file=sys.stderr)
                self.client.set_tag(self.run_id, "refused_by_mlflow", f"see {names.UPLOAD_LOG} in the run folder")

    def finish(self) -> None:
        """Send the rest and the files. A journal that ends with no status is that of a killed run."""
        from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

        self.send_events()
        artifacts = get_artifact_repository(self.client.get_run(self.run_id).info.artifact_uri)
        written = Output(self.folder, writer_of(self.folder, names.JOURNAL) or "").own_files()
        files = {names.JOURNAL, *written} - set(NOT_UPLOADED)
        if any(map(_is_step_checkpoint, files)):  # those from before a resume have been dropped here too
            for sent in artifacts.list_artifacts(names.CHECKPOINTS):
                if _is_step_checkpoint(sent.path) and sent.path not in files:
                    artifacts.delete_artifacts(sent.path)
        for name in sorted(files):
            artifacts.log_artifact(str(self.folder / name), name.rpartition("/")[0] or None)
        last = read_events(self.folder)[0][-1]
        self.client.set_terminated(self.run_id, last.get("status", "KILLED"), int(last["time"] * 1000))


class SweepUploader(Uploader):
    """Sends a sweep's own run, and the run in each of its folders as a child."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self._sizes_seen: dict[Path, int] = {}
        self._running: set[Path] = set()

    def send_events(self) -> None:
        super().send_events()
        self._send_jobs(last_time=False)

    def finish(self) -> None:
        try:
            self._send_jobs(last_time=True)
        finally:
            super().finish()

    def _send_jobs(self, last_time: bool) -> None:
        """A job that cannot be sent does not hold back the others."""
        failure = None
        for journal in sorted(self.folder.glob(f"*/{names.JOURNAL}")):
            job, size = journal.parent, journal.stat().st_size
            if size == self._sizes_seen.get(job, 0) and not (last_time and job in self._running):
                continue
            try:
                with suppress(Timeout), FileLock(job / LOCK, timeout=0):  # if resumed by hand, it has its own uploader
                    self._send_job(job, last_time)
                    self._sizes_seen[job] = size
            except Exception as error:
                failure = error
        if failure:
            raise failure

    def _send_job(self, job: Path, last_time: bool) -> None:
        child = Uploader(job, parent=self)
        if child.was_deleted():
            return
        has_ended = last_time or "status" in read_events(job)[0][-1]
        child.connect()
        child.send_events()
        if has_ended and child.is_running:
            child.finish()
        (self._running.discard if has_ended else self._running.add)(job)


def _is_active(run: Run) -> bool:
    return run.info.lifecycle_stage == "active"


def _is_step_checkpoint(name: str) -> bool:
    return PurePosixPath(name).match(names.step_checkpoint("*"))


def _by_name(events: list[Event]) -> list[tuple[str, list[Any]]]:
    """For each name of a metric, parameter or tag: its kind, and its entries as MLflow takes them."""
    from mlflow.entities import Metric, Param, RunTag

    groups: dict[tuple[str, str], list[Any]] = {}
    for event in events:
        for kind, entry_type in (("params", Param), ("tags", RunTag)):
            for name, value in event.get(kind, {}).items():
                groups[kind, _legal(name)] = [entry_type(_legal(name), value)]
        for name, value in event.get("metrics", {}).items():
            entry = Metric(_legal(name), value, int(event["time"] * 1000), event["step"])
            groups.setdefault(("metrics", entry.key), []).append(entry)
    return [(kind, entries) for (kind, _), entries in groups.items()]


def _legal(name: str) -> str:
    """MLflow takes only names that would do as a relative path."""
    parts = re.sub(r"[^\w\-./ ]", "_", name)[:LONGEST_NAME].split("/")
    return "/".join(re.sub(r"^\.+|^$", "_", part) for part in parts)


def upload(folder: Path, run_has_ended: threading.Event, patience: float = 0.0) -> str | None:
    """Follow the journal until the run has ended, then try to finish for `patience` seconds. Returns the failure."""
    uploader: Uploader | None = None
    deadline = None
    with FileLock(folder / LOCK):
        while True:
            if deadline is None and run_has_ended.is_set():
                deadline = time.monotonic() + patience
            try:
                uploader = uploader or _connected(folder)
                if deadline is not None:
                    uploader.finish()
                    return None
                uploader.send_events()
            except Exception as error:  # whatever a store or a server raises, the journal keeps the data
                uploader = None  # the run may have been deleted meanwhile
                if deadline is not None:
                    if time.monotonic() + RETRY_SECONDS > deadline or isinstance(error, UserError | ImportError):
                        return describe(error)
                    print(f"Trying again after {describe(error)}", file=sys.stderr, flush=True)
                    time.sleep(RETRY_SECONDS)
            run_has_ended.wait(INTERVAL_SECONDS)


def _connected(folder: Path) -> Uploader:
    uploader = SweepUploader(folder) if is_sweep(folder) else Uploader(folder)
    uploader.connect()
    return uploader


def main() -> None:
    sys.stdout = sys.stderr = Redacting(sys.stderr)
    run_has_ended = threading.Event()

    def watch_input() -> None:
        sys.stdin.read()
        run_has_ended.set()

    threading.Thread(target=watch_input, daemon=True).start()
    sys.exit(upload(Path(sys.argv[1]), run_has_ended, float(sys.argv[2])))


if __name__ == "__main__":
    main()
