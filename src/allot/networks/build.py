"""From the `network` settings to what scores actions."""

from collections.abc import Mapping
from typing import Any

import torch

from allot.envs.interface import Spec
from allot.networks.network import Network, NetworkSettings, Scorer
from allot.networks.table import Table, TableSettings


def build_network(spec: Spec, settings: Mapping[str, Any], seed: int = 0) -> Scorer:
    """Draws the first weights from `seed`, and leaves the caller's random state alone."""
    if "table" in settings:
        return Table(spec, TableSettings.checked(settings, "network"))
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        return Network(spec, NetworkSettings.checked(settings, "network"))
