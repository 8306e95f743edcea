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

from pydantic import BaseModel, ValidationError

from allot.runs.names import JOURNAL, PROGRESS, UPLOAD_LOG

type Event = dict[str, Any]


class _Line(BaseModel):
    """What a line must be like to count."""

    time: float
    params: dict[str, str] = {}
    tags: dict[str, str] = {}
    metrics: dict[str, float] = {}
    step: int = 0


def read_events(folder: Path, offset: int = 0) -> tuple[list[Event], int]:
    """The whole lines from a byte offset on, and the offset after them. A damaged line is passed over."""
    with (folder / JOURNAL).open("rb") as file:
        file.seek(offset)
        *lines, unfinished = file.read().split(b"\n")
        return list(filter(None, map(_event_in, lines))), file.tell() - len(unfinished)


def _event_in(line: bytes) -> Event | None:
    try:
        event = json.loads(line)
        _Line.model_validate(event, strict=True)
    except ValueError, ValidationError:
        return None
    return None if "metrics" in event and "step" not in event else event


def read_start(folder: Path) -> Event | None:
    """The line that names the run and gives its parameters."""
    events = read_events(folder)[0] if (folder / JOURNAL).is_file() else []
    return next((event for event in events if {"experiment", "name", "home", "params"} <= event.keys()), None)


def read_progress(folder: Path) -> dict[str, Any]:
    """The uploader's note of `run_id`, `offset` and `experiment`. It is empty before the first upload."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        progress = json.loads((folder / PROGRESS).read_bytes())
        return progress | {"run_id": str(progress["run_id"]), "offset": int(progress["offset"])}
    return {}


class Journal:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._file = (folder / JOURNAL).open("ab", buffering=0)
        events, end = read_events(folder)
        self._file.truncate(end)  # a kill may have left half a line
        self._start = read_start(folder)
        self._logged = {
            (name, event["step"]): value for event in events for name, value in event.get("metrics", {}).items()
        }
        self._uploader: subprocess.Popen[bytes] | None = None

    def _write(self, **event: Any) -> None:
        line, end = json.dumps({"time": time.time(), **event}).encode() + b"\n", self._file.seek(0, os.SEEK_END)
        with suppress(OSError):
            if self._file.write(line) == len(line):
                return
        self._file.truncate(end)  # a full disk loses this line; the next checkpoint reports it

    def start(self, experiment: str, name: str, home: Path, params: dict[str, str], tags: dict[str, str]) -> None:
        """MLflow refuses to change a parameter, so those that a resume changed become tags."""
        if self._start is None:
            self._write(experiment=experiment, name=name, home=str(home), params=params, tags=tags)
        else:
            changed = {key: value for key, value in params.items() if value != self._start["params"].get(key)}
            self.tags({f"resumed.{key}": value for key, value in (changed | tags).items()})

    def metrics(self, values: Mapping[str, float], step: int) -> None:
        """A run resumed from before its last lines repeats their steps. Only what has changed is written again."""
        fresh = {name: float(value) for name, value in values.items() if self._logged.get((name, step)) != value}
        if fresh:
            self._write(metrics=fresh, step=int(step))

    def tags(self, values: Mapping[str, Any]) -> None:
        self._write(tags={name: str(value) for name, value in values.items()})

    def progress(self) -> tuple[int, int]:
        """How many bytes MLflow has, and how many there are."""
        return read_progress(self.folder).get("offset", 0), os.fstat(self._file.fileno()).st_size

    def start_uploading(self, patience: float) -> None:
        """The uploader has its own interpreter and session, so it takes neither the GIL nor the user's Ctrl-C.

        Once the journal is closed, it keeps trying for `patience` seconds.
        """
        self._patience = patience
        command = [sys.executable, "-P", "-m", "allot.runs.uploader", str(self.folder.resolve()), str(patience)]
        with (self.folder / UPLOAD_LOG).open("ab") as log:
            self._uploader = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=log, stderr=log, start_new_session=True
            )

    def close(self, status: str) -> bool:
        """Wait for the upload, and say whether everything arrived."""
        self._write(status=status)
        self._file.close()
        if self._uploader is None:
            return False
        try:
            self._uploader.communicate(timeout=self._patience)  # closing its input is the sign to finish
        except subprocess.TimeoutExpired:
            self._uploader.kill()
        return self._uploader.wait() == 0
