"""`allot sync`: send a run to MLflow that did not get there."""

import threading
from pathlib import Path

from allot.errors import UserError
from allot.runs import names
from allot.runs.adoption import adopt_files
from allot.runs.files import disk_faults_explained
from allot.runs.mlflow_store import named_uri
from allot.runs.uploader import upload
from allot.settings import Settings


class SyncSettings(Settings):
    run: str


@disk_faults_explained()
def sync(settings: SyncSettings) -> None:
    folder = Path(settings.run).expanduser()
    if not (folder / names.JOURNAL).is_file():
        raise UserError(f"run={folder} is not a run folder: it has no {names.JOURNAL}.")
    named_uri()
    for journal in (folder / names.JOURNAL, *folder.glob(f"*/{names.JOURNAL}")):
        adopt_files(journal.parent)
    run_has_ended = threading.Event()
    run_has_ended.set()
    if failure := upload(folder, run_has_ended):
        raise UserError(f"Could not send {folder} to MLflow. {failure}")
    print(f"MLflow has all of {folder}.")
