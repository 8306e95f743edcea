"""The queue in front of MLflow: a file in the run folder, which a separate process uploads.

Writing a line never waits for a server, and what could not be uploaded is still there afterwards.
"""

import json
import os
import subprocess
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

JOURNAL = "tracking.jsonl"
PROGRESS = "mlflow.json"  # the MLflow run's id, and how much of the journal it has
UPLOAD_LOG = "tracking.log"


def read_events(folder: Path, offset: int = 0) -> tuple[list[dict[str, Any]], int]:
    """The whole lines from a byte offset on, and the offset after them."""
    with (folder / JOURNAL).open("rb") as file:
        file.seek(offset)
        *lines, unfinished = file.read().split(b"\n")
        return [json.loads(line) for line in lines], file.tell() - len(unfinished)


class Journal:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._file = (folder / JOURNAL).open("ab", buffering=0)
        events, end = read_events(folder)
        self._file.truncate(end)  # a kill may have left half a line
        self._params: dict[str, str] | None = events[0]["params"] if events else None
        self._last_steps = {name: event["step"] for event in events for name in event.get("metrics", ())}
        self._uploader: subprocess.Popen[bytes] | None = None

    def _write(self, **event: Any) -> None:
        line, end = json.dumps({"time": time.time(), **event}).encode() + b"\n", self._file.seek(0, os.SEEK_END)
        with suppress(OSError):
            if self._file.write(line) == len(line):
                return
        self._file.truncate(end)  # a full disk loses this line; the next checkpoint reports it

    def start(self, experiment: str, name: str, home: Path, params: dict[str, str], tags: dict[str, str]) -> None:
        """MLflow refuses to change a parameter, so those that a resume changed become tags."""
        if self._params is None:
            self._write(experiment=experiment, name=name, home=str(home), params=params, tags=tags)
        else:
            changed = {key: value for key, value in params.items() if value != self._params.get(key)}
            self.tags({f"resumed.{key}": value for key, value in (changed | tags).items()})

    def metrics(self, values: Mapping[str, float], step: int, again: bool = False) -> None:
        """A run resumed from before its last lines repeats them; those are not written twice, unless `again`."""
        fresh = {name: float(value) for name, value in values.items() if again or step > self._last_steps.get(name, -1)}
        if fresh:
            self._write(metrics=fresh, step=step)

    def tags(self, values: Mapping[str, Any]) -> None:
        self._write(tags={name: str(value) for name, value in values.items()})

    def progress(self) -> tuple[int, int]:
        """How many bytes MLflow has, and how many there are."""
        sent = 0
        with suppress(OSError, ValueError):
            sent = json.loads((self.folder / PROGRESS).read_text())["offset"]
        return sent, os.fstat(self._file.fileno()).st_size

    def start_uploading(self) -> None:
        """The uploader has its own interpreter and session, so it takes neither the GIL nor the user's Ctrl-C."""
        command = [sys.executable, "-P", "-m", "allot.tracking.uploader", str(self.folder)]
        with (self.folder / UPLOAD_LOG).open("ab") as log:
            self._uploader = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=log, stderr=log, start_new_session=True
            )

    def close(self, status: str, patience: float) -> bool:
        """Wait that many seconds for the upload, and say whether everything arrived."""
        self._write(status=status)
        self._file.close()
        if self._uploader is None:
            return False
        try:
            self._uploader.communicate(timeout=patience)  # closing its input is the sign to finish
        except subprocess.TimeoutExpired:
            self._uploader.kill()
        return self._uploader.wait() == 0
