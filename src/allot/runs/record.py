"""The record of a finished run: its settings, scores and curves. Sweeps and comparisons read it, and no policy."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from allot.errors import UserError
from allot.metric import Metric
from allot.runs import names
from allot.runs.folder import BOOKKEEPING, read_config
from allot.runs.history import History
from allot.runs.provenance import as_params
from allot.settings import key_of

RECORD_FILES = (names.CONFIG, names.RESULTS, names.HISTORY, names.JOURNAL)  # format 1 has its history in the last
# These change nothing that is learned. A file counts by its hash, wherever it lies.
INCIDENTAL = ("seed", "overrides", "tracking", "keep_checkpoints", "checkpoint_every", *BOOKKEEPING)


@dataclass(frozen=True)
class RunRecord:
    name: str
    seed: int
    settings: dict[str, str]  # by the key that would be typed
    typed: tuple[str, ...]  # the keys that were
    metric: Metric
    test: float
    validation: float  # of the chosen policy
    rule: str  # the best on validation
    rule_test: float
    rules_by_instance: dict[str, list[float]]
    history: History

    @classmethod
    def read(cls, folder: Path) -> RunRecord:
        history, config = History.read(folder), read_config(folder)
        content = (folder / names.RESULTS).read_bytes()
        try:
            results = json.loads(content)
            if (history.curve("test/policy").values[-1:] != results["scores"]["policy"]).any():
                raise ValueError
            return cls(
                name=folder.resolve().name,
                seed=int(config["seed"]),
                settings=_settings(config),
                typed=tuple(map(key_of, config["overrides"])),
                metric=Metric(results["metric"], results["higher_is_better"], results["is_share"]),
                test=float(results["scores"]["policy"]),
                validation=history.series[f"validation/{history.metric}"][history.policy_step or 0],
                rule=results["best_rule"],
                rule_test=float(results["scores"][results["best_rule"]]),
                rules_by_instance={
                    rule: np.round(scores, 6).tolist()
                    for rule, scores in results["per_instance"].items()
                    if rule != "policy"
                },
                history=history,
            )
        except ValueError, LookupError, TypeError, AttributeError:
            raise UserError(
                f"The {names.RESULTS} or {names.HISTORY} in {folder} is damaged, or is another run's. "
                f"Remove it, and write it again with `allot train resume={folder}`."
            ) from None

    @property
    def problem(self) -> str:
        return self.settings.get("env.id") or self.settings["env.name"]

    @property
    def steps(self) -> int:
        return self.history.last_step

    @property
    def seconds(self) -> float:
        return float(self.history.seconds_at(np.array([self.steps]))[0])


def is_finished(folder: Path) -> bool:
    return (folder / names.RESULTS).is_file() and History.read(folder).status == "FINISHED"


def _settings(config: dict[str, Any]) -> dict[str, str]:
    """Choices such as `agent` come first, since one of them explains many other differences."""
    choices = {group: str(name) for group, name in config["choices"].items() if not group.startswith("tuned")}
    values = as_params({key: value for key, value in config.items() if key not in (*INCIDENTAL, "choices")})
    if config["data_hash"]:
        values["env.data"] = Path(values.get("env.data", "")).name
    return {group: choices[group] for group in ("experiment", "env", "agent") if group in choices} | choices | values
