import json
import os
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from allot.errors import UserError
from allot.runs.journal import Journal, read_events
from allot.runs.mlflow_store import open_client
from allot.runs.names import JOURNAL
from tests.runs import TINY, allot

pytestmark = pytest.mark.usefixtures("in_tmp")


def runs_here():
    client = open_client(Path.cwd())
    (experiment,) = (each for each in client.search_experiments() if each.name != "Default")
    return client, client.search_runs([experiment.experiment_id])


def test_mlflow_gets_the_whole_run_and_a_resume_continues_it():
    Path("log.csv").write_text("submit,duration\n" + "".join(f"{9 * row},{50 + row % 7}\n" for row in range(100)))
    allot(f"train {TINY['ppo']} env.data=log.csv env.episode_jobs=5 run_dir=run tracking.enabled=true")
    allot("train resume=run steps=3072 tracking.enabled=true")
    client, (run,) = runs_here()
    assert run.info.status == "FINISHED" and run.info.artifact_uri.startswith((Path.cwd() / "mlruns").as_uri())
    assert (run.data.params["agent.envs"], run.data.params["steps"], run.data.tags["resumed.steps"]) == (
        "8",
        "2048",
        "3072",
    )
    assert "agent=ppo" in run.data.tags["overrides"] and len(run.data.tags["data.sha256"]) == 64
    assert {"version.torch", "verdict", "phase.warmup.start_step", "phase.focused.end_step"} <= set(run.data.tags)
    assert run.data.tags["phase.warmup.end_step"] == run.data.tags["phase.varied.start_step"]
    logged = "train/return update/value_loss update/entropy update/gradient_norm speed/steps_per_second test/policy"
    assert set(logged.split()) <= set(run.data.metrics)
    steps = [point.step for point in client.get_metric_history(run.info.run_id, "validation/deadlines_met")]
    assert steps == list(range(512, 3073, 512))
    files = {item.path for folder in (None, "checkpoints") for item in client.list_artifacts(run.info.run_id, folder)}
    checkpoints = {f"checkpoints/{name}.pt" for name in ("best", "final", "step_2048", "step_2560", "step_3072")}
    outputs = {"policy.pt", "results.json", "report.html", "picture.png"}
    assert files == {"config.yaml", "history.json", "tracking.jsonl", *outputs, "checkpoints", *checkpoints}

    allot(f"evaluate policy=runs:/{run.info.run_id} out=again")
    assert json.loads(Path("again/results.json").read_text()) == json.loads(Path("run/results.json").read_text())
    with pytest.raises(UserError, match="runs:/0123"):
        allot("evaluate policy=runs:/0123")


def test_four_jobs_on_a_new_store_of_which_one_fails():
    journals = []
    for job in range(4):
        Path(str(job)).mkdir()
        journals.append(journal := Journal(Path(str(job))))
        journal.start("sweep", f"job{job}", Path.cwd(), {"seed": str(job)}, {})
        journal.metrics({"odd@name[0]": job}, step=1)
        journal.start_uploading(patience=120)
    assert all(journal.close("FAILED" if job == 2 else "FINISHED") for job, journal in enumerate(journals))
    statuses = {run.data.metrics["odd_name_0_"]: run.info.status for run in runs_here()[1]}
    assert statuses == {0: "FINISHED", 1: "FINISHED", 2: "FAILED", 3: "FINISHED"}


def test_a_stalling_server_holds_nothing_up_and_loses_nothing(monkeypatch, capsys):
    called, released = threading.Event(), threading.Event()

    class Stalling(BaseHTTPRequestHandler):
        def do_GET(self):
            called.set()
            released.wait(120)

    with ThreadingHTTPServer(("127.0.0.1", 0), Stalling) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{server.server_port}")
        Path("journal").mkdir()
        journal = Journal(Path("journal"))
        journal.start("stalled", "run", Path.cwd(), {}, {})
        journal.start_uploading(patience=0.1)
        assert called.wait(60)
        started = time.process_time(), time.monotonic()
        for step in range(200):  # all that a run logs
            journal.metrics({f"metric{index}": step for index in range(20)}, step)
        assert time.process_time() - started[0] < 0.1 and time.monotonic() - started[1] < 2
        assert not journal.close("FINISHED")

        allot(f"train {TINY['ppo']} run_dir=run tracking.enabled=true tracking.patience_seconds=0.1")
        released.set()
        server.shutdown()
    assert "allot sync run=run" in capsys.readouterr().out

    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    allot("sync run=run")
    client, (run,) = runs_here()
    assert run.info.status == "FINISHED" and len(client.get_metric_history(run.info.run_id, "update/entropy")) == 32


def test_half_a_line_from_a_kill_is_dropped_and_steps_are_not_logged_twice():
    journal = Journal(Path())
    journal.start("experiment", "run", Path.cwd(), {}, {})
    journal.metrics({"loss": 1}, 10)
    with Path(JOURNAL).open("a") as file:
        file.write('{"time": 1, "metr')
    resumed = Journal(Path())
    resumed.metrics({"loss": 1}, 10)
    resumed.metrics({"loss": 2}, 20)
    assert [(event["step"], event["metrics"]) for event in read_events(Path())[0][1:]] == [
        (10, {"loss": 1}),
        (20, {"loss": 2}),
    ]


def test_telemetry_is_off_unless_asked_for(monkeypatch):
    monkeypatch.delenv("MLFLOW_DISABLE_TELEMETRY")
    monkeypatch.setitem(sys.modules, "mlflow", None)  # the switch must be set before the import
    with pytest.raises(ImportError):
        open_client(Path.cwd())
    assert os.environ["MLFLOW_DISABLE_TELEMETRY"] == "true"
