"""Copies a run folder's journal and files to MLflow. As a program, it follows the journal until its input closes."""

import json
import re
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock, Timeout

from allot.tracking.journal import JOURNAL, PROGRESS, read_events
from allot.tracking.outcomes import is_sweep
from allot.tracking.store import PARENT_TAG, experiment_id, open_client

if TYPE_CHECKING:
    from mlflow.entities import Run

ARTIFACTS = (
    *("config.yaml", "policy.pt", "results.json", "report.html", "picture.png", "table.json", JOURNAL),
    *("comparison.html", "comparison.tex", "per_seed.csv", "optimization_results.yaml"),  # of a sweep
)
INTERVAL_SECONDS = 3.0
LOCK = ".upload.lock"


class Uploader:
    def __init__(self, folder: Path, parent: "Uploader | None" = None) -> None:
        self.folder = folder
        start = read_events(folder)[0][0]
        own_home = Path(start["home"]) if Path(start["home"]).is_dir() else Path.cwd()
        self.home: Path = parent.home if parent else own_home
        self.client = open_client(self.home)
        run, self.offset = self._known_run() or self._new_run(start)
        self.run_id, self.is_running = run.info.run_id, run.info.status == "RUNNING"
        self._save_progress()
        if parent and run.data.tags.get(PARENT_TAG) != parent.run_id:
            self.client.set_tag(self.run_id, PARENT_TAG, parent.run_id)

    def _known_run(self) -> tuple["Run", int] | None:
        from mlflow.exceptions import MlflowException

        if not (self.folder / PROGRESS).exists():
            return None
        progress = json.loads((self.folder / PROGRESS).read_text())
        try:
            run = self.client.get_run(progress["run_id"])
        except MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                raise
            return None  # another store: the journal goes there from its start
        return (run, progress["offset"]) if run.info.lifecycle_stage == "active" else None

    def _new_run(self, start: dict[str, Any]) -> tuple["Run", int]:
        experiment = experiment_id(self.client, start["experiment"], self.home)
        return self.client.create_run(experiment, int(start["time"] * 1000), run_name=start["name"]), 0

    def _save_progress(self) -> None:
        partial = self.folder / f".{PROGRESS}.partial"
        partial.write_text(json.dumps({"run_id": self.run_id, "offset": self.offset}))
        partial.replace(self.folder / PROGRESS)

    def send_events(self) -> None:
        from mlflow.entities import Metric, Param, RunTag

        events, end = read_events(self.folder, self.offset)
        params: dict[str, str] = {}
        tags: dict[str, str] = {}
        metrics = []
        for event in events:
            params |= event.get("params", {})
            tags |= event.get("tags", {})
            for name, value in event.get("metrics", {}).items():
                metrics.append(Metric(_legal(name), value, int(event["time"] * 1000), event["step"]))
        if events and not self.is_running:
            self.client.update_run(self.run_id, "RUNNING")
            self.is_running = True
        if events:
            self.client.log_batch(
                self.run_id,
                metrics,
                [Param(_legal(name), value) for name, value in params.items()],
                [RunTag(_legal(name), value) for name, value in tags.items()],
            )
            self.offset = end
            self._save_progress()

    def finish(self) -> None:
        """Send the rest and the files. A journal that ends with no status is that of a killed run."""
        from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

        self.send_events()
        artifacts = get_artifact_repository(self.client.get_run(self.run_id).info.artifact_uri)
        if artifacts.list_artifacts("checkpoints"):  # from before a resume
            artifacts.delete_artifacts("checkpoints")
        for path in (self.folder / name for name in ARTIFACTS):
            if path.exists():
                artifacts.log_artifact(str(path))
        for path in sorted((self.folder / "checkpoints").glob("*.pt")):
            if path.name != "resume.pt":  # it holds the replay
                artifacts.log_artifact(str(path), "checkpoints")
        if (self.folder / "figures").is_dir():
            artifacts.log_artifacts(str(self.folder / "figures"), "figures")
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
        for journal in sorted(self.folder.glob(f"*/{JOURNAL}")):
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
        has_ended, child = last_time or "status" in read_events(job)[0][-1], Uploader(job, parent=self)
        child.send_events()
        if has_ended and child.is_running:
            child.finish()
        (self._running.discard if has_ended else self._running.add)(job)


def _legal(name: str) -> str:
    return re.sub(r"[^\w\-./ ]", "_", name)


def upload(folder: Path, trainer_gone: threading.Event) -> str | None:
    """Follow the journal until the trainer is gone, then finish. Returns what went wrong, if the last try failed."""
    uploader: Uploader | None = None
    with FileLock(folder / LOCK):
        while True:
            last_try = trainer_gone.is_set()
            try:
                uploader = uploader or (SweepUploader if is_sweep(folder) else Uploader)(folder)
                if last_try:
                    uploader.finish()
                    return None
                uploader.send_events()
            except Exception as error:  # whatever a store or a server raises, the journal keeps the data
                if last_try:
                    return f"{type(error).__name__}: {error}"
            trainer_gone.wait(INTERVAL_SECONDS)


def main() -> None:
    trainer_gone = threading.Event()

    def watch_input() -> None:
        sys.stdin.read()
        trainer_gone.set()

    threading.Thread(target=watch_input, daemon=True).start()
    sys.exit(upload(Path(sys.argv[1]), trainer_gone))


if __name__ == "__main__":
    main()
