"""The files of a training run, and what is checked before it goes on."""

import hashlib
import itertools
import json
import uuid
from collections.abc import Collection
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import yaml

from allot.errors import UserError
from allot.runs import names, tensor_files
from allot.runs.adoption import adopt_files
from allot.runs.files import check_format
from allot.runs.history import History
from allot.runs.journal import read_events
from allot.runs.ownership import LOCK, Output, require_writable
from allot.runs.provenance import as_params

FORMAT_VERSION = 2  # of config.yaml and the resume checkpoint together
BOOKKEEPING = ("format_version", "checksum", "run_id")  # in config.yaml, beside the settings
FINISHED_FILES = (*names.RESULT_FILES, names.Q_TABLE)  # they describe `policy.pt`


def new_folder(name: str) -> Path:
    """A new folder under `runs/`. Of two commands that want one name, the second gets a number after it."""
    first = Path("runs") / f"{datetime.now():%Y-%m-%d_%H-%M-%S}_{name}"
    for attempt in itertools.count(1):
        folder = first if attempt == 1 else first.with_name(f"{first.name}-{attempt}")
        require_writable(folder / LOCK)
        with suppress(FileExistsError):
            folder.mkdir(parents=True)
            break
    return folder


class RunFolder(Output):
    def __init__(self, path: Path) -> None:
        super().__init__(path, "train")
        self.run_id: str | None = uuid.uuid4().hex  # ties a checkpoint to its config; format 1 has none

    def require_empty(self) -> None:
        if self.path.is_dir() and any(each.name != LOCK for each in self.path.iterdir()):
            raise UserError(
                f"run_dir={self.path} is in use. Choose a new folder, or continue that run with resume={self.path}."
            )
        self.claim([names.CONFIG])

    def require_run(self) -> None:
        read_config(self.path)
        require_writable(self.path / LOCK)

    def claim_all(self) -> None:
        """Refuse now what would be in the way when training ends."""
        policies = names.POLICY, names.BEST, names.FINAL, names.RESUME
        self.claim([names.CONFIG, *policies, *FINISHED_FILES])

    def save_config(self, config: dict[str, Any]) -> None:
        content = {"run_id": self.run_id, **tensor_files.plain(config)}
        stamped = {"format_version": FORMAT_VERSION, "checksum": _checksum(content), **content}
        self.write({names.CONFIG: yaml.safe_dump(stamped, sort_keys=False, encoding="utf-8")})

    def load_config(self, changeable: Collection[str] = ()) -> dict[str, Any]:
        """The settings as the run wrote them. `changeable` keys are those that a resume may have changed."""
        path = self.path / names.CONFIG
        config = read_config(self.path)
        if config["format_version"] == 1:  # it has no checksum, but its journal has the settings
            edited = [key for key in self._keys_unlike_journal(config) if not key.startswith(tuple(changeable))]
            is_intact = not edited
        else:
            content = {key: value for key, value in config.items() if key not in ("format_version", "checksum")}
            is_intact = config.get("checksum") == _checksum(content)
            edited = [] if is_intact else self._keys_unlike_journal(config)
        if not is_intact:
            raise UserError(
                f"{path} was edited or damaged after the run wrote it{_listed(edited)}. Put it back, and type changes "
                f"on the command line. To train on with other settings, begin a new run with start_from={self.path}."
            )
        self.run_id = config.get("run_id")
        adopt_files(self.path)
        self.adopt([names.CONFIG])  # its settings are intact, whatever an editor did to its layout
        return {key: value for key, value in config.items() if key not in BOOKKEEPING}

    def _keys_unlike_journal(self, config: dict[str, Any]) -> list[str]:
        logged: dict[str, str] = {}
        for event in read_events(self.path)[0] if (self.path / names.JOURNAL).is_file() else ():
            logged |= event.get("params", {})
            logged |= {key.removeprefix("resumed."): text for key, text in event.get("tags", {}).items()}
        params = as_params({key: value for key, value in config.items() if key not in (*BOOKKEEPING, "overrides")})
        return [key for key, text in params.items() if logged.get(key, text) != text]

    def save_checkpoint(self, content: dict[str, Any]) -> None:
        self.reserve([names.RESUME])
        stamp = {"kind": "checkpoint", "format_version": FORMAT_VERSION, "run_id": self.run_id}
        tensor_files.save(stamp | content, self.path / names.RESUME)

    def load_checkpoint(self) -> dict[str, Any] | None:
        """Nothing, if the run was killed before its first checkpoint. It follows `load_config`."""
        path = self.path / names.RESUME
        if not path.exists():
            if self._got_past_first_checkpoint():
                raise UserError(
                    f"{path} is missing, so the run cannot go on. Begin a new one with start_from={self.path}."
                )
            return None
        checkpoint = tensor_files.load(path, "checkpoint", FORMAT_VERSION)
        if checkpoint.get("run_id") != self.run_id or (self.run_id is None and self._contradicts_policies(checkpoint)):
            raise self.foreign_checkpoint()
        return checkpoint

    def foreign_checkpoint(self) -> UserError:
        return UserError(
            f"{self.path / names.RESUME} belongs to another run than {self.path / names.CONFIG}. "
            f"Put the run's own files back, or begin a new one with start_from={self.path}."
        )

    def _got_past_first_checkpoint(self) -> bool:
        """Until then, the only policy is the best so far, in both of its places."""
        policies = {path.name for path in (self.path / names.CHECKPOINTS).glob("*.pt")}
        if (self.path / names.RESULTS).exists() or policies - {"best.pt"}:
            return True
        return (self.path / names.POLICY).exists() and (not policies or History.read(self.path).status == "KILLED")

    def _contradicts_policies(self, checkpoint: dict[str, Any]) -> bool:
        """Without an id, a checkpoint is known by its weights: a policy of the same step must have them too."""
        step, weights = checkpoint["learner"]["step"], checkpoint["learner"]["agent"]["network"]
        for name in (names.FINAL, names.step_checkpoint(step)):
            with suppress(UserError):
                policy = tensor_files.load(self.path / name, "policy", FORMAT_VERSION)
                if policy["step"] == step:
                    return not all(key in weights and weights[key].equal(own) for key, own in policy["weights"].items())
        return False

    def save_best(self, policy: bytes) -> None:
        """Results describe `policy.pt`. While there are any, it stays as it is until the run finishes again."""
        has_results = (self.path / names.RESULTS).exists()
        self.write({names.BEST: policy} if has_results else {names.BEST: policy, names.POLICY: policy})

    def save_step(self, policy: bytes, step: int, keep: int) -> None:
        self.write({names.step_checkpoint(step): policy})
        numbers = (path.stem.removeprefix("step_") for path in self.path.glob(names.step_checkpoint("*")))
        steps = sorted(int(number) for number in numbers if number.isdecimal())
        self.remove(map(names.step_checkpoint, [each for each in steps if each <= step][:-keep]))

    def save_outcome(self, policy: bytes, files: dict[str, bytes]) -> None:
        """The old results go before the policy changes, so that no kill leaves them beside another."""
        self.claim(files)
        self.remove(FINISHED_FILES)
        self.write({names.BEST: policy, names.POLICY: policy, **files})


def read_config(folder: Path) -> dict[str, Any]:
    path = folder / names.CONFIG
    if not path.is_file():
        raise UserError(f"{folder} is not a run folder: it has no {names.CONFIG}.")
    try:
        config = yaml.safe_load(path.read_bytes())
    except yaml.YAMLError, RecursionError:
        config = None
    if isinstance(config, dict) and "format_version" in config:
        check_format(path, config["format_version"], FORMAT_VERSION)
    if not isinstance(config, dict) or not {"format_version", "seed", "env", "choices", "data_hash"} <= config.keys():
        raise UserError(f"{path} is cut short or damaged, or is not that of a run.")
    return config


def _checksum(content: dict[str, Any]) -> str:
    return "sha256:" + hashlib.sha256(json.dumps(content, default=str).encode()).hexdigest()[:16]


def _listed(keys: list[str]) -> str:
    return f": see {', '.join(keys[:5])}" if keys else ""
