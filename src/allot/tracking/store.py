"""Opening MLflow's store: `mlflow.db` and `mlruns/` in a given folder, unless MLFLOW_TRACKING_URI names another."""

import logging
import os
from contextlib import nullcontext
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
    home = Path.cwd()
    if named_uri() is None and not (home / "mlflow.db").exists():
        raise UserError(f"There is no mlflow.db in {home}. Run this where training ran, or set MLFLOW_TRACKING_URI.")
    client = open_client(home)
    from mlflow.exceptions import MlflowException

    try:
        return Path(client.download_artifacts(run_id, "policy.pt", str(folder)))
    except (MlflowException, OSError) as error:
        raise UserError(f"Could not fetch the policy of runs:/{run_id} from MLflow: {error}") from None
