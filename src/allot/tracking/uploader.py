"""Copies a run folder's journal and files to MLflow. As a program, it follows the journal until its input closes."""

import json
import re
import sys
import threading
from pathlib import Path
from typing import Any

from filelock import FileLock

from allot.tracking.journal import JOURNAL, PROGRESS, read_events
from allot.tracking.store import experiment_id, open_client

ARTIFACTS = ("config.yaml", "policy.pt", "results.json", "report.html", "picture.png", "table.json", JOURNAL)
INTERVAL_SECONDS = 3.0


class Uploader:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        start = read_events(folder)[0][0]
        home = Path(start["home"]) if Path(start["home"]).is_dir() else Path.cwd()
        self.client = open_client(home)
        self.run_id, self.offset = self._known_run() or self._new_run(start, home)
        self._save_progress()
        self.client.update_run(self.run_id, "RUNNING")

    def _known_run(self) -> tuple[str, int] | None:
        from mlflow.exceptions import MlflowException

        if not (self.folder / PROGRESS).exists():
            return None
        progress = json.loads((self.folder / PROGRESS).read_text())
        try:
            alive = self.client.get_run(progress["run_id"]).info.lifecycle_stage == "active"
        except MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                raise
            alive = False  # another store: the journal goes there from its start
        return (progress["run_id"], progress["offset"]) if alive else None

    def _new_run(self, start: dict[str, Any], home: Path) -> tuple[str, int]:
        experiment = experiment_id(self.client, start["experiment"], home)
        run = self.client.create_run(experiment, int(start["time"] * 1000), run_name=start["name"])
        return run.info.run_id, 0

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
        last = read_events(self.folder)[0][-1]
        self.client.set_terminated(self.run_id, last.get("status", "KILLED"), int(last["time"] * 1000))


def _legal(name: str) -> str:
    return re.sub(r"[^\w\-./ ]", "_", name)


def upload(folder: Path, trainer_gone: threading.Event) -> str | None:
    """Follow the journal until the trainer is gone, then finish. Returns what went wrong, if the last try failed."""
    uploader = None
    with FileLock(folder / ".upload.lock"):
        while True:
            last_try = trainer_gone.is_set()
            try:
                uploader = uploader or Uploader(folder)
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
