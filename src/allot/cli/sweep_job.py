"""One job of a sweep, in whichever process the launcher gave it. It begins its run, goes on, or finds it done."""

import gc
import hashlib
import json
import re
import signal
import sys
import traceback
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, nullcontext, redirect_stdout
from pathlib import Path
from typing import Any

import joblib
import torch
from filelock import FileLock
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from allot.cli.config import plain_values
from allot.cli.train import build_learner, run_config, train_in
from allot.errors import Interrupted, UserError
from allot.reports.finished import FinishedRun, is_finished
from allot.tracking.journal import Journal
from allot.tracking.outcomes import Outcome
from allot.tracking.provenance import flattened
from allot.training.folder import RunFolder
from allot.training.learner import Learner

LOG = "train.log"


def run_job(swept_keys: Collection[str], composed: DictConfig) -> float | None:
    """Returns the validation score for a search to maximise. A failure is only recorded, so that the sweep goes on."""
    hydra = HydraConfig.get()
    config = run_config(plain_values(composed), hydra)
    swept = [override for override in config["overrides"] if override.lstrip("+").partition("=")[0] in swept_keys]
    job = Job(config, hydra, Outcome(hydra.job.num, swept, "running"))
    job.outcome.save(job.sweep)
    try:
        job.finish()
    except Exception as error:
        job.fail(error)
    finally:
        (job.outcome._replace(status="stopped") if job.outcome.status == "running" else job.outcome).save(job.sweep)
        gc.collect()  # Lightning's cycles would hold this job's replay while the worker runs the next
    return job.outcome.merit


class Job:
    def __init__(self, config: dict[str, Any], hydra: Any, outcome: Outcome) -> None:
        self.config, self.launcher, self.outcome = config, hydra.launcher, outcome
        self.sweep = Path(hydra.sweep.dir)
        self.folder: RunFolder | None = None

    def finish(self) -> None:
        # The sweep has one uploader for all its jobs, since each would spend seconds on importing MLflow.
        learner = build_learner(self.config | {"tracking": self.config["tracking"] | {"enabled": False}})
        folder = self.folder = self._own_folder(learner.problem.source.data_hash)
        with FileLock(folder.path / ".job.lock"):  # an equal job may still be running
            if done_before := is_finished(folder.path):
                learner.envs.close()
            else:
                self._train(learner, folder)
        run = FinishedRun.read(folder.path)
        merit = run.metric.sign * run.validation
        self.outcome = self.outcome._replace(status="finished before" if done_before else "finished", merit=merit)
        self._say(f"{self.outcome.status}, with {run.metric.show(run.validation)} on validation")

    def fail(self, error: Exception) -> None:
        """A job that failed before it had a run gets one too, so that MLflow shows every job."""
        folder = self.folder or self._own_folder(None)
        message = str(error)
        if not isinstance(error, UserError):
            with (folder.path / LOG).open("a", encoding="utf-8") as log:
                traceback.print_exception(error, file=log)
            message = f"{type(error).__name__}: {error} (see {folder.path / LOG})"
        self.outcome = self.outcome._replace(status="failed", error=message)
        self._say(f"failed: {message}")
        if not is_finished(folder.path):
            journal = Journal(folder.path)
            params = flattened({key: value for key, value in self.config.items() if key != "overrides"})
            journal.start(self.config["tracking"]["experiment"], folder.path.name, Path.cwd(), params, {})
            journal.tags({"error": message})
            journal.close("FAILED", patience=0)

    def _own_folder(self, data_hash: str | None) -> RunFolder:
        """Equal settings and data name the same folder, whatever the job's number."""
        config = self.config
        settings = {key: value for key, value in config.items() if key not in ("overrides", "tracking")}
        name = f"{config['choices']['env']}_{config['choices']['agent']}_seed{config['seed']}"
        folder = RunFolder(self.sweep / re.sub(r"[^\w-]", "_", f"{name}_{digest([settings, data_hash])}"))
        folder.checkpoints.mkdir(parents=True, exist_ok=True)
        self.outcome = self.outcome._replace(folder=folder.path.name)
        return folder

    def _train(self, learner: Learner, folder: RunFolder) -> None:
        saved = folder.load_state()
        self._say(f"goes on from step {saved['learner']['step']:,}" if saved else "begins")
        if learner.settings.hardware.threads is None:
            torch.set_num_threads(share_of_threads(torch.get_num_threads(), self.launcher))
        # Joblib's jobs would all write to one terminal.
        output = (folder.path / LOG).open("a", 1, "utf-8") if "n_jobs" in self.launcher else nullcontext(sys.stdout)
        with output as stream, redirect_stdout(stream), _saving_before_requeue():
            train_in(folder, learner, self.config, saved)

    def _say(self, news: str) -> None:
        print(f"{self.outcome} {news}\n", end="", flush=True)  # in one write, as other jobs print too


def share_of_threads(wanted: int, launcher: Mapping[str, Any]) -> int:
    if "n_jobs" in launcher:
        return max(min(wanted, joblib.cpu_count() // joblib.effective_n_jobs(launcher["n_jobs"])), 1)
    return min(wanted, launcher.get("cpus_per_task", wanted) or 1)


def digest(content: Any) -> str:
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()[:8]


@contextmanager
def _saving_before_requeue() -> Iterator[None]:
    """At SIGUSR2, submitit requeues the job and exits at once. Training first gets to save, as it does at SIGTERM."""
    requeue, outside_training = signal.getsignal(signal.SIGUSR2), signal.getsignal(signal.SIGTERM)
    if not callable(requeue):
        yield
        return
    warned = False

    def on_warning(number: int, frame: Any) -> None:
        nonlocal warned
        if signal.getsignal(signal.SIGTERM) == outside_training:
            requeue(number, frame)
        warned = True
        signal.raise_signal(signal.SIGTERM)

    signal.signal(signal.SIGUSR2, on_warning)
    try:
        yield
    except Interrupted as interruption:
        raise SystemExit(interruption.exit_code) from None  # a pre-emption deserves no traceback
    finally:
        signal.signal(signal.SIGUSR2, requeue)
        if warned:
            requeue(signal.SIGUSR2, None)
