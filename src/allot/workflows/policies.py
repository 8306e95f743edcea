"""Opening the policy that a user names, and playing it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import torch
from pydantic import WrapValidator

from allot.networks.policy import Policy
from allot.runs.mlflow_store import download_policy

# A setting that names a policy. From Python it may also be the policy itself.
PolicySource = Annotated[str, WrapValidator(lambda value, check: value if isinstance(value, Policy) else check(value))]


def load_policy(source: str | Policy) -> Policy:
    """`source` is a run folder, a policy file or `runs:/ID`."""
    if isinstance(source, Policy):
        return replace(source)  # with a memory of its own, so that the caller's episodes are not disturbed
    if not source.startswith("runs:/"):
        return Policy.load(Path(source).expanduser())
    with TemporaryDirectory() as folder:
        return Policy.load(download_policy(source.removeprefix("runs:/").strip("/"), Path(folder)))


def run_folder_of(source: str | Policy) -> Path | None:
    folder = Path(source).expanduser() if isinstance(source, str) else None
    return folder if folder and folder.is_dir() else None


@contextmanager
def threads_for(policy: Policy) -> Iterator[None]:
    """Only images need more than one. On a busy machine, threads mostly wait for each other."""
    callers = torch.get_num_threads()
    torch.set_num_threads(callers if policy.network.spec.image else 1)
    try:
        yield
    finally:
        torch.set_num_threads(callers)
