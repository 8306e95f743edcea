"""How a sweep's jobs went. Jobs may run in other processes or on other machines, so they tell it in files."""

import json
from pathlib import Path
from typing import Literal, NamedTuple

from allot.runs.files import write_file
from allot.runs.names import OUTCOMES


class Outcome(NamedTuple):
    number: int
    swept: list[str]  # this job's KEY=VALUE for each swept key
    status: Literal["running", "finished", "finished before", "failed", "stopped"]
    folder: str = ""  # within the sweep's
    merit: float | None = None  # the validation score, turned so that more is better
    error: str = ""

    def __str__(self) -> str:
        return f"job {self.number}" + (f" ({' '.join(self.swept)})" if self.swept else "")

    def save(self, sweep: Path) -> None:
        write_file(sweep / OUTCOMES / f"{self.number}.json", json.dumps(self._asdict()).encode())


def is_sweep(folder: Path) -> bool:
    return (folder / OUTCOMES).is_dir()


def read_outcomes(sweep: Path) -> list[Outcome]:
    return sorted(Outcome(**json.loads(file.read_bytes())) for file in (sweep / OUTCOMES).glob("*.json"))


def forget_outcomes(sweep: Path) -> None:
    for file in (sweep / OUTCOMES).glob("*.json"):
        file.unlink()
