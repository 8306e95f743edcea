"""Opening MLflow's store: `mlflow.db` and `mlruns/` in a given folder, unless MLFLOW_TRACKING_URI names another."""

import logging
import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock

from allot.errors import UserError

if TYPE_CHECKING:
    from mlflow import MlflowClient

# MLflow reads these when it is imported. Allot retries on its own, so one call need not.
ENVIRONMENT = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "20",
}
PARENT_TAG = "mlflow.parentRunId"


def named_uri() -> str | None:
    return os.environ.get("MLFLOW_TRACKING_URI") or None


def open_client(home: Path) -> "MlflowClient":
    for name, value in ENVIRONMENT.items():
        os.environ.setdefault(name, value)
    import mlflow

    logging.getLogger("mlflow").setLevel(logging.WARNING)
    uri = named_uri() or f"sqlite:///{home / 'mlflow.db'}"
    with _creation_lock(home):
        return mlflow.MlflowClient(uri)


def experiment_id(client: "MlflowClient", name: str, home: Path) -> str:
    with _creation_lock(home):
        experiment = client.get_experiment_by_name(name)
        if experiment is None:
            kind = {"mlflow.experimentKind": "custom_model_development"}  # the UI then opens on runs, not on traces
            return client.create_experiment(name, None if named_uri() else str(home / "mlruns" / name), kind)
        if experiment.lifecycle_stage == "deleted":  # its name stays taken, and it accepts no runs
            client.restore_experiment(experiment.experiment_id)
        return experiment.experiment_id


def _creation_lock(home: Path) -> FileLock | nullcontext[None]:
    """Processes that create the database or an experiment at the same moment crash each other."""
    return FileLock(home / "mlflow.db.lock") if os.access(home, os.W_OK) else nullcontext()


def download_policy(run_id: str, folder: Path) -> Path:
    with _fetching(f"the policy of runs:/{run_id}") as client:
        return Path(client.download_artifacts(run_id, "policy.pt", str(folder)))


def download_runs(run_id: str, files: Collection[str], into: Path) -> list[Path]:
    """A folder with those of the files that a run has or, for a sweep, a folder for each of its jobs."""
    with _fetching(f"runs:/{run_id}") as client:
        run, experiments = client.get_run(run_id), [each.experiment_id for each in client.search_experiments()]
        jobs = client.search_runs(experiments, f"tags.`{PARENT_TAG}` = '{run.info.run_id}'", max_results=50_000)
        folders = {each.info.run_id: into / f"mlflow_{each.info.run_id}" for each in jobs or [run]}
        for each_id, folder in folders.items():
            folder.mkdir(exist_ok=True)
            for file in client.list_artifacts(each_id):
                if file.path in files:
                    client.download_artifacts(each_id, file.path, str(folder))
        return list(folders.values())


@contextmanager
def _fetching(what: str) -> Iterator["MlflowClient"]:
    home = Path.cwd()
    if named_uri() is None and not (home / "mlflow.db").exists():
        raise UserError(f"There is no mlflow.db in {home}. Run this where training ran, or set MLFLOW_TRACKING_URI.")
    client = open_client(home)
    from mlflow.exceptions import MlflowException

    try:
        yield client
    except (MlflowException, OSError) as error:
        raise UserError(f"Could not fetch {what} from MLflow: {error}") from None
