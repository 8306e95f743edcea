"""From the `network` settings to what scores actions."""

from collections.abc import Mapping
from typing import Any

import torch

from allot.envs.interface import Spec
from allot.errors import UserError
from allot.networks.network import Network, NetworkSettings, Scorer
from allot.networks.table import QTable, QTableSettings
from allot.plugins import HOW_TO_NAME, class_at, is_trusted


def build_network(spec: Spec, settings: Mapping[str, Any], seed: int = 0) -> Scorer:
    """Draws the first weights from `seed`, and leaves the caller's random state alone."""
    if "table" in settings:
        return QTable(spec, QTableSettings.checked(settings, "network"))
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        if "_target_" in settings:
            return _users_network(spec, dict(settings))
        return Network(spec, NetworkSettings.checked(settings, "network"))


def settings_of(network: Scorer) -> dict[str, Any]:
    """What `build_network` needs to build it again."""
    kind = type(network)
    target = {} if kind in (Network, QTable) else {"_target_": f"{kind.__module__}.{kind.__name__}"}
    return target | network.settings.model_dump(mode="json")


def _users_network(spec: Spec, settings: dict[str, Any]) -> Scorer:
    """The settings may come from a saved policy, which must not choose code to import."""
    if not is_trusted(target := str(settings.pop("_target_"))):
        raise UserError(f"This policy's network, {target}, comes from a plugin. If you trust it, {HOW_TO_NAME}.")
    kind = class_at(target, Scorer, "network._target_")
    return kind(spec, getattr(kind, "Settings", NetworkSettings).checked(settings, "network"))
