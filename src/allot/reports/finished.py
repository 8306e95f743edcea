"""Finished runs, read back from their folders. No policy is loaded."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from allot.errors import UserError
from allot.problems.problem import Metric
from allot.reports.history import History
from allot.tracking.provenance import flattened

CONFIG, RESULTS = "config.yaml", "results.json"
# These change nothing that is learned. A file counts by its hash, wherever it lies.
INCIDENTAL = ("seed", "overrides", "tracking", "keep_checkpoints", "checkpoint_every", "format_version")


@dataclass(frozen=True)
class FinishedRun:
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
    def read(cls, folder: Path) -> "FinishedRun":
        history = History.read(folder)
        try:
            config = yaml.safe_load((folder / CONFIG).read_bytes())
            results = json.loads((folder / RESULTS).read_bytes())
            return cls(
                name=folder.resolve().name,
                seed=int(config["seed"]),
                settings=_settings(config),
                typed=tuple(override.lstrip("+~").partition("=")[0] for override in config["overrides"]),
                metric=Metric(results["metric"], results["higher_is_better"], results["is_share"]),
                test=float(results["scores"]["policy"]),
                validation=history.series[f"validation/{history.metric}"][int(history.tags["policy_step"])],
                rule=results["best_rule"],
                rule_test=float(results["scores"][results["best_rule"]]),
                rules_by_instance={
                    rule: np.round(scores, 6).tolist()
                    for rule, scores in results["per_instance"].items()
                    if rule != "policy"
                },
                history=history,
            )
        except (OSError, yaml.YAMLError, ValueError, LookupError, TypeError, AttributeError) as error:
            raise UserError(f"The run in {folder} is damaged ({error!r}). Leave it out, or resume it.") from None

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
    return (folder / RESULTS).is_file() and History.read(folder).status == "FINISHED"


def _settings(config: dict[str, Any]) -> dict[str, str]:
    """Choices such as `agent` come first, since one of them explains many other differences."""
    choices = {group: str(name) for group, name in config["choices"].items() if not group.startswith("tuned")}
    values = flattened({key: value for key, value in config.items() if key not in (*INCIDENTAL, "choices")})
    if config["data_hash"]:
        values["env.data"] = Path(values.get("env.data", "")).name
    return {group: choices[group] for group in ("experiment", "env", "agent") if group in choices} | choices | values
