"""The files of a run."""

import itertools
from pathlib import Path
from typing import Any

import yaml
from filelock import FileLock, Timeout

from allot.errors import UserError
from allot.networks.policy import Policy
from allot.runs import files, tensor_files

FORMAT_VERSION = 1  # of config.yaml and the resume checkpoint together


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.checkpoints = path / "checkpoints"
        self._lock = FileLock(path / ".train.lock")

    @classmethod
    def create(cls, path: Path, exact: bool) -> "RunFolder":
        """Claim a new or empty folder. If `path` is taken and need not be exact, add a number to its name."""
        for attempt in itertools.count(1):
            folder = cls(path if attempt == 1 else path.with_name(f"{path.name}-{attempt}"))
            try:
                if not (folder.path.is_dir() and any(folder.path.iterdir())):
                    folder.checkpoints.mkdir(parents=True)  # of two runs that want one folder, this lets one win
                    return folder
            except FileExistsError:
                pass
            except OSError as error:
                raise UserError(f"Could not create the run folder {path}: {error.strerror}.") from None
            if exact:
                break
        raise UserError(f"run_dir={path} is in use. Choose a new folder, or continue that run with resume={path}.")

    def __enter__(self) -> None:
        try:
            self._lock.acquire(timeout=0)
        except Timeout:
            raise UserError(f"Another process is still training in {self.path}.") from None

    def __exit__(self, *_: object) -> None:
        self._lock.release()

    def save_config(self, config: dict[str, Any]) -> None:
        with files.replacing(self.path / "config.yaml") as file:
            yaml.safe_dump({"format_version": FORMAT_VERSION, **config}, file, sort_keys=False, encoding="utf-8")

    def load_config(self) -> dict[str, Any]:
        try:
            config = yaml.safe_load((self.path / "config.yaml").read_bytes())
            version = config.pop("format_version")
        except (OSError, yaml.YAMLError, AttributeError, KeyError, TypeError):
            raise UserError(f"resume={self.path} is not a run folder: it has no readable config.yaml.") from None
        files.check_format(self.path, version, FORMAT_VERSION)
        return config

    def save_state(self, content: dict[str, Any]) -> None:
        tensor_files.save(
            {"kind": "checkpoint", "format_version": FORMAT_VERSION, **content}, self.checkpoints / "resume.pt"
        )

    def load_state(self) -> dict[str, Any] | None:
        """Nothing, if the run was stopped before its first checkpoint."""
        path = self.checkpoints / "resume.pt"
        if path.exists():
            return tensor_files.load(path, "checkpoint", FORMAT_VERSION)
        if (self.checkpoints / "final.pt").exists():
            raise UserError(f"{path} is missing, so the run cannot go on. Begin a new one with start_from={self.path}.")
        return None

    def save_best(self, policy: Policy) -> None:
        policy.save(self.checkpoints / "best.pt")
        policy.save(self.path / "policy.pt")

    def save_step(self, policy: Policy, keep: int) -> None:
        policy.save(self.checkpoints / f"step_{policy.step}.pt")
        saved = sorted(self.checkpoints.glob("step_*.pt"), key=lambda path: int(path.stem.removeprefix("step_")))
        for path in saved[:-keep]:
            path.unlink()
