"""`allot sync`"""

import threading
from pathlib import Path
from typing import Any

from allot.errors import UserError
from allot.tracking.journal import JOURNAL
from allot.tracking.uploader import upload


def main(config: dict[str, Any]) -> None:
    folder = Path(str(config["run"])).expanduser()
    if not (folder / JOURNAL).is_file():
        raise UserError(f"run={folder} is not a run folder: it has no {JOURNAL}.")
    trainer_gone = threading.Event()
    trainer_gone.set()
    if failure := upload(folder, trainer_gone):
        raise UserError(f"Could not send {folder} to MLflow. {failure}")
    print(f"MLflow has all of {folder}.")
