import gc
import os
import socket

import pytest

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["OMP_NUM_THREADS"] = "1"  # tests run side by side
os.environ.pop("MLFLOW_TRACKING_URI", None)
gc.set_threshold(100_000)  # as the command does


def pytest_collection_modifyitems(items):
    """Tests that start processes are the longest. Run last, they would leave one core idle."""
    items.sort(key=lambda item: item.path.parent.name != "training")


@pytest.fixture(autouse=True)
def one_thread():
    """A run chooses torch's threads for its whole process."""
    import torch

    torch.set_num_threads(1)


@pytest.fixture
def quick_runs(monkeypatch):
    """Most of a tiny run goes on tuning the rules and drawing the report, which have tests of their own."""
    monkeypatch.setattr("allot.problems.source.TUNING_INSTANCES", 4)
    monkeypatch.setattr("allot.workflows.training_run.report_files", lambda *arguments: {})


@pytest.fixture
def in_tmp(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def closed_port():
    """A port of our own on loopback, at which nothing listens."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield reserved.getsockname()[1]
