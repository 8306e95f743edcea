"""Opening MLflow's store: `mlflow.db` and `mlruns/` in a given folder, unless MLFLOW_TRACKING_URI names another."""

import itertools
import logging
import os
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from importlib.metadata import entry_points
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, urlsplit

from filelock import FileLock

from allot.errors import UserError
from allot.runs.names import POLICY

if TYPE_CHECKING:
    from mlflow import MlflowClient

# MLflow reads these when it is imported. Allot retries on its own, so one call need not.
ENVIRONMENT = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "20",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",  # the address may hold a password
}
SCHEMES = ("http", "https", "sqlite", "postgresql", "mysql", "mssql", "file", "databricks")
PARENT_TAG = "mlflow.parentRunId"


def named_uri() -> str | None:
    """MLFLOW_TRACKING_URI, if it is set. It is checked here, since MLflow takes seconds to import."""
    uri = os.environ.get("MLFLOW_TRACKING_URI") or None
    if uri is not None and not _is_address(uri):
        raise UserError(
            f"MLFLOW_TRACKING_URI={uri} is not an address that MLflow can use. "
            "Write it like http://localhost:5000 or sqlite:///mlflow.db, or unset it."
        )
    return uri


def _is_address(uri: str) -> bool:
    try:
        parts = urlsplit(uri)
        if parts.scheme in ("http", "https"):
            return bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
    if len(parts.scheme) < 2:  # a folder, perhaps with a drive letter, unless it is a host and a port
        return not re.search(r":[0-9]+/?$", uri)
    return parts.scheme.partition("+")[0] in (*SCHEMES, *entry_points(group="mlflow.tracking_store").names)


def open_client(home: Path) -> MlflowClient:
    for name, value in ENVIRONMENT.items():
        os.environ.setdefault(name, value)
    import mlflow

    logging.getLogger("mlflow").setLevel(logging.WARNING)
    uri = named_uri() or f"sqlite:///{quote((home / 'mlflow.db').as_posix(), safe='/:')}"
    with _creation_lock(home):
        return mlflow.MlflowClient(uri)


def open_experiment(client: MlflowClient, name: str, home: Path) -> tuple[str, str]:
    """Its id and name. A deleted one keeps its name, and restoring it would restore its runs, so NAME-2 is next."""
    with _creation_lock(home):
        for attempt in itertools.count(1):
            tried = name if attempt == 1 else f"{name}-{attempt}"
            experiment = client.get_experiment_by_name(tried)
            if experiment is None:
                return _create_experiment(client, tried, home), tried
            if experiment.lifecycle_stage != "deleted":
                return experiment.experiment_id, tried
    raise AssertionError("the names never run out")


def _create_experiment(client: MlflowClient, name: str, home: Path) -> str:
    kind = {"mlflow.experimentKind": "custom_model_development"}  # the UI then opens on runs, not on traces
    artifacts = home / "mlruns" / re.sub(r"[^\w-]", "_", name)[:60]
    return client.create_experiment(name, None if named_uri() else artifacts.as_uri(), kind)


def _creation_lock(home: Path) -> FileLock | nullcontext[None]:
    """Processes that create the database or an experiment at the same moment crash each other."""
    return FileLock(home / "mlflow.db.lock") if os.access(home, os.W_OK) else nullcontext()


def download_policy(run_id: str, folder: Path) -> Path:
    with _fetching(f"the policy of runs:/{run_id}") as client:
        return Path(client.download_artifacts(run_id, POLICY, str(folder)))


def download_runs(run_id: str, files: Collection[str], into: Path) -> list[Path]:
    """A folder with those of the files that a run has or, for a sweep, a folder for each of its jobs."""
    with _fetching(f"runs:/{run_id}") as client:
        run = client.get_run(run_id)
        experiments = [each.experiment_id for each in _all_pages(client.search_experiments)]
        jobs = _all_pages(partial(client.search_runs, experiments, f"tags.`{PARENT_TAG}` = '{run.info.run_id}'"))
        folders = {each.info.run_id: into / f"mlflow_{each.info.run_id}" for each in jobs or [run]}
        for each_id, folder in folders.items():
            folder.mkdir(exist_ok=True)
            for file in client.list_artifacts(each_id):
                if file.path in files:
                    client.download_artifacts(each_id, file.path, str(folder))
        return list(folders.values())


def _all_pages(search: Callable[..., Any]) -> list[Any]:
    found = list(page := search())
    while page.token:
        found += (page := search(page_token=page.token))
    return found


@contextmanager
def _fetching(what: str) -> Iterator[MlflowClient]:
    home = Path.cwd()
    if named_uri() is None and not (home / "mlflow.db").exists():
        raise UserError(f"There is no mlflow.db in {home}. Run this where training ran, or set MLFLOW_TRACKING_URI.")
    try:
        yield open_client(home)
    except Exception as error:  # each kind of store has exceptions of its own
        raise UserError(f"Could not fetch {what} from MLflow: {error}") from None
