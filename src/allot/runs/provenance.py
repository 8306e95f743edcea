"""Where a run came from, as MLflow parameters and tags."""

import platform
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from typing import Any

from allot.settings import dotted

PACKAGES = ("allot-rl", "torch", "lightning", "mlflow", "hydra-core", "numba", "numpy", "gymnasium")


def as_params(settings: Mapping[str, Any]) -> dict[str, str]:
    return {key: str(value) for key, value in dotted(settings).items()}


def software() -> dict[str, str]:
    """Package versions, and the commit of the folder that the user ran from."""
    tags = {"version.python": platform.python_version()}
    for package in PACKAGES:
        with suppress(PackageNotFoundError):
            tags[f"version.{package}"] = version(package)
    with suppress(OSError, subprocess.CalledProcessError):
        describe = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
        tags["commit"] = subprocess.run(describe, capture_output=True, text=True, check=True).stdout.strip()
        tags["mlflow.source.git.commit"] = tags["commit"].removesuffix("-dirty")
    return tags
