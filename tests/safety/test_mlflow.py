"""MLflow gets all of a run, in the right place, and nothing else."""

import shutil
import threading
from functools import partialmethod
from pathlib import Path

import pytest
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException

from allot.errors import UserError
from allot.runs import uploader
from allot.runs.journal import Journal, read_progress
from allot.runs.mlflow_store import PARENT_TAG, download_runs, open_client
from tests.runs import ROOT, TINY, allot

pytestmark = pytest.mark.usefixtures("quick_runs")
POLICY = ROOT / "tests/data/stored/format1_scheduling_dqn"


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """Creating a store takes seconds, so these tests share one. Its folder has a name that a URI would misread."""
    (folder := tmp_path_factory.mktemp("store") / "a%20b what?#").mkdir()
    return folder


@pytest.fixture
def client(home, monkeypatch):
    monkeypatch.chdir(home)
    return open_client(home)


def journal_in(name, experiment, **metrics):
    (folder := Path(name)).mkdir()
    journal = Journal(folder)
    journal.start(experiment, name, Path.cwd(), {"seed": "0"}, {})
    journal.metrics(metrics, 1)
    journal.close("FINISHED")
    return folder


def synced(client, folder):
    allot(f"sync run={folder}")
    return client.get_run(read_progress(Path(folder))["run_id"])


def artifacts_of(client, run, folder=None):
    found = client.list_artifacts(run.info.run_id, folder)
    return {name for each in found for name in (artifacts_of(client, run, each.path) if each.is_dir else [each.path])}


def test_the_store_stays_in_its_folder_whatever_that_and_the_experiment_are_called(client, home):
    allot(f"train {TINY['ppo']} steps=64 run_dir=named tracking.experiment=/Users/me/../../../allot")
    run = synced(client, "named")
    assert client.get_experiment(run.info.experiment_id).name == "/Users/me/../../../allot"
    assert list(home.parent.iterdir()) == [home] and (home / "mlflow.db").stat().st_size
    assert len(list((home / "mlruns").glob(f"*/{run.info.run_id}/artifacts/policy.pt"))) == 1


def test_only_allots_own_files_are_uploaded(client):
    Path("project/figures").mkdir(parents=True)
    for name in ("config.yaml", "policy.pt", "figures/mine.png"):
        Path("project", name).write_text("mine")
    allot(f"evaluate policy={POLICY} out=project")
    expected = {"results.json", "report.html", "picture.png", "tracking.jsonl"}
    assert artifacts_of(client, synced(client, "project")) == expected

    shutil.copytree("project", "copied", ignore=shutil.ignore_patterns(".*", "mlflow.json"))
    assert artifacts_of(client, synced(client, "copied")) == expected


def test_a_deleted_experiment_and_its_runs_stay_deleted(client):
    first = synced(client, journal_in("first", "doomed"))
    client.delete_experiment(first.info.experiment_id)
    second = synced(client, journal_in("second", "doomed"))
    assert client.get_experiment(second.info.experiment_id).name == "doomed-2"
    assert client.get_experiment(first.info.experiment_id).lifecycle_stage == "deleted"
    assert client.get_run(first.info.run_id).info.lifecycle_stage == "deleted"


def test_odd_names_are_mended_and_a_refused_one_blocks_no_other(client, monkeypatch):
    odd = {"a/../b": 1, "/c//": 2, "d" * 300: 3, "loss": 4}
    run = synced(client, journal_in("odd", "names", **odd))
    assert sorted(run.data.metrics.values()) == [1, 2, 3, 4]
    monkeypatch.setattr(uploader, "_legal", str)
    run = synced(client, journal_in("refused", "names", **odd))
    assert (run.data.metrics, run.data.params, run.info.status) == ({"loss": 4}, {"seed": "0"}, "FINISHED")
    assert "refused_by_mlflow" in run.data.tags


def test_the_last_upload_is_tried_again_while_there_is_patience(client, monkeypatch):
    folder, ended, failures = journal_in("patient", "patience", loss=1), threading.Event(), [1, 1, 1]
    set_terminated = MlflowClient.set_terminated

    def flaky(*arguments):
        if failures and failures.pop():
            raise MlflowException("the server is restarting")
        set_terminated(*arguments)

    monkeypatch.setattr(MlflowClient, "set_terminated", flaky)
    monkeypatch.setattr(uploader, "RETRY_SECONDS", 0.01)
    ended.set()
    assert "restarting" in uploader.upload(folder, ended, patience=0)
    assert uploader.upload(folder, ended, patience=60) is None
    assert client.get_run(read_progress(folder)["run_id"]).info.status == "FINISHED"


def test_a_sweeps_jobs_are_found_on_any_page_of_experiments(client, monkeypatch, tmp_path):
    parent = client.create_run(client.create_experiment("parent"))
    jobs = [
        client.create_run(client.create_experiment(f"job {at}"), tags={PARENT_TAG: parent.info.run_id}) for at in "abc"
    ]
    for name in ("search_experiments", "search_runs"):
        monkeypatch.setattr(MlflowClient, name, partialmethod(getattr(MlflowClient, name), max_results=2))
    assert len(download_runs(parent.info.run_id, (), tmp_path)) == len(jobs)


@pytest.mark.parametrize(
    "uri", ["htp://localhost", "localhost:5000", "127.0.0.1:5000", "http://", "http://localhost:port"]
)
def test_a_bad_address_gets_a_message_before_any_run(uri, in_tmp, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    for line in ("train tracking.enabled=true", "evaluate policy=runs:/abc", "compare runs=runs:/abc"):
        with pytest.raises(UserError, match="MLFLOW_TRACKING_URI=.* is not an address"):
            allot(line)
    assert not list(Path().iterdir())
