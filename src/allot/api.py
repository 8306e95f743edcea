"""The commands as functions. Each takes its command's keys, and imports what it needs only when it is called.

Keys come as keywords or, where they have dots, in a mapping: `train({"agent.envs": 64}, env="ordering")`.
A dict stands for the keys below it: `env={"level": "hard"}` is `env.level=hard`. A mistake raises `UserError`.
"""

from __future__ import annotations  # or inspect.signature would fail on names that only type checkers import

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import yaml

from allot.cli import commands
from allot.errors import UserError
from allot.plugins import Folders
from allot.problems.registration import add_plugins
from allot.secrets import SECRETS_KEY
from allot.settings import CONF, dotted, nested, overlay

if TYPE_CHECKING:
    from allot.evaluation.results import Results
    from allot.networks.policy import Policy
    from allot.problems.protocols import Plan
    from allot.reports.comparison import Comparison
    from allot.workflows.train import Run

type Keys = Mapping[str, Any] | None


def train(keys: Keys = None, /, *, plugins: Folders = None, **more: Any) -> Run:
    """Train as `allot train` does, and return the run's folder, policy and results."""
    add_plugins(plugins)
    from allot.cli.command_line import composed_from_python

    return commands.train(composed_from_python("train", _dotted(keys, more)))


def load(policy: str | Path, *, plugins: Folders = None) -> Policy:
    """Open a run folder, a policy file or `runs:/ID`."""
    add_plugins(plugins)
    from allot.workflows.policies import load_policy

    return load_policy(os.fspath(policy))


def evaluate(
    policy: str | Path | Policy | Keys = None, keys: Keys = None, /, *, plugins: Folders = None, **more: Any
) -> Results:
    """Compare the rules, and the policy if one is given, as `allot evaluate` does."""
    add_plugins(plugins)
    return commands.evaluate(_config("evaluate", _with_policy(policy, keys, more)))


def solve(
    policy: str | Path | Policy | Keys = None, keys: Keys = None, /, *, plugins: Folders = None, **more: Any
) -> Plan:
    """Plan the file `input`, as `allot solve` does. With `out=None`, the plan is only returned."""
    add_plugins(plugins)
    return commands.solve(_config("solve", _with_policy(policy, keys, more)))


def export(policy: str | Path | Policy, keys: Keys = None, /, *, plugins: Folders = None, **more: Any) -> Path:
    """Write an ONNX model or Slurm settings, as `allot export` does, and return the path of the file or folder."""
    add_plugins(plugins)
    return commands.export(_config("export", _dotted(keys, more | {"policy": policy})))


def check(keys: Keys = None, /, *, plugins: Folders = None, **more: Any) -> None:
    """Look for mistakes in the problem `env`, as `allot check` does."""
    add_plugins(plugins)
    from allot.cli.command_line import composed_from_python

    commands.check(composed_from_python("check", _dotted(keys, more)).values)


def compare(runs: str | Path | Iterable[str | Path], /, *, out: str | Path | None = None) -> list[Comparison]:
    """Compare runs as `allot compare` does. There is one comparison for each problem and metric among them."""
    sources = [runs] if isinstance(runs, str | Path) else runs
    return commands.compare(_config("compare", _dotted({"runs": [os.fspath(run) for run in sources], "out": out}, {})))


def _with_policy(policy: Any, keys: Keys, more: Mapping[str, Any]) -> dict[str, Any]:
    """Without a policy the keys may come first, and `env` may be the problem's name."""
    first = _dotted(policy, {}) if isinstance(policy, Mapping) else {"policy": _plain(policy)}
    return {"env.name" if key == "env" else key: value for key, value in (first | _dotted(keys, more)).items()}


def _dotted(keys: Keys, more: Mapping[str, Any]) -> dict[str, Any]:
    """The keys as they would be typed, with plain values."""
    if not isinstance(keys, Mapping | None):
        raise UserError(f'Give settings as keywords or in a dict, as in {{"env.data": "jobs.csv"}}, not as {keys!r}.')
    flat = dotted(keys or {}) | dotted(more)
    return {key: _plain(value) for key, value in flat.items() if not isinstance(value, Mapping)}


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _config(command: str, keys: Mapping[str, Any]) -> dict[str, Any]:
    """A command with no groups needs no Hydra: the keys are laid over its file. Those marked ??? have no default."""
    defaults = yaml.safe_load((CONF / f"{command}.yaml").read_text(encoding="utf-8"))
    config = {key: value for key, value in defaults.items() if key != "defaults" and value != "???"}
    config = overlay(config, nested(keys))
    if isinstance(env := config.get("env"), dict) and SECRETS_KEY in env:
        from allot.cli.values import with_secrets

        env[SECRETS_KEY] = with_secrets(env[SECRETS_KEY])
    return config
