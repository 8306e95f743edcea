"""Opening the policy that a user names."""

from pathlib import Path
from tempfile import TemporaryDirectory

from allot.networks.policy import Policy
from allot.tracking.store import download_policy


def load_policy(source: str) -> Policy:
    """`source` is a run folder, a policy file or `runs:/ID`."""
    if not source.startswith("runs:/"):
        return Policy.load(Path(source).expanduser())
    with TemporaryDirectory() as folder:
        return Policy.load(download_policy(source.removeprefix("runs:/").strip("/"), Path(folder)))
