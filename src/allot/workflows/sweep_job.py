"""One job of a sweep, in whichever process the launcher gave it. It begins its run, goes on, or finds it done."""

import gc
import hashlib
import json
import re
import signal
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, redirect_stdout, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock

from allot.errors import Interrupted, UserError
from allot.runs import names
from allot.runs.adoption import adopt_files
from allot.runs.files import disk_faults_explained
from allot.runs.folder import RunFolder, read_config
from allot.runs.outcomes import Outcome
from allot.runs.record import RunRecord, is_finished
from allot.runs.tracking import TrackingSettings, describe, open_run
from allot.secrets import redacted, secrets_masked
from allot.settings import dotted
from allot.training.learner import Learner
from allot.workflows.learner import TrainSettings, build_learner
from allot.workflows.resume import CHANGEABLE, restored_learner
from allot.workflows.training_run import TrainingRun

LOG = "train.log"
NOT_TELLING = ("overrides", "tracking.", "env.data", "data_hash", "format_version", "checksum", "run_id")


@dataclass
class Job:
    config: dict[str, Any]  # not yet checked: a wrong value fails only this job
    outcome: Outcome
    sweep: Path
    home: Path  # the folder in which the sweep was started
    most_threads: int | None  # its share of the machine
    is_one_of_several: bool  # at once, on one terminal


@secrets_masked()
def run_job(job: Job) -> float | None:
    """Returns the validation score for a search to maximise. A failure is only recorded, so that the sweep goes on."""
    job.outcome.save(job.sweep)
    try:
        _finish(job)
    except Exception as error:
        _record_failure(job, error)
    finally:
        (job.outcome._replace(status="stopped") if job.outcome.status == "running" else job.outcome).save(job.sweep)
        gc.collect()  # Lightning's cycles would hold this job's replay while the worker runs the next
    return job.outcome.merit


@disk_faults_explained()
def _finish(job: Job) -> None:
    settings = TrainSettings.checked(job.config)
    learner = build_learner(settings)
    try:
        folder = _own_folder(job, learner.problem.source.data_hash)
        with FileLock(folder.path / ".job.lock"):  # an equal job may still be running
            adopt_files(folder.path)
            if not (done_before := is_finished(folder.path)):
                _train(job, settings, learner, folder)
    finally:
        learner.envs.close()
    record = RunRecord.read(folder.path)
    merit = record.metric.sign * record.validation
    job.outcome = job.outcome._replace(status="finished before" if done_before else "finished", merit=merit)
    _say(job, f"{job.outcome.status}, with {record.metric.show(record.validation)} on validation")


def _train(job: Job, settings: TrainSettings, learner: Learner, folder: RunFolder) -> None:
    with folder.locked():
        checkpoint = None
        if (folder.path / names.CONFIG).exists():
            learner.envs.close()
            learner, checkpoint = restored_learner(settings, folder, folder.load_config(CHANGEABLE))
        _say(job, f"goes on from step {learner.step:,}" if checkpoint else "begins")
        if settings.hardware.threads is None and job.most_threads is not None:
            torch.set_num_threads(min(torch.get_num_threads(), job.most_threads))
        log = (folder.path / LOG).open("a", 1, "utf-8") if job.is_one_of_several else nullcontext(sys.stdout)
        try:
            with log as stream, redirect_stdout(stream), _saving_before_requeue():
                TrainingRun(settings, learner, folder, checkpoint, job.home, uploads_itself=False).carry_out()
        finally:
            learner.envs.close()


def _record_failure(job: Job, error: Exception) -> None:
    message = describe(error)
    with suppress(UserError, OSError):  # the folder may be what failed, or another process may be running in it
        folder = RunFolder(job.sweep / job.outcome.folder) if job.outcome.folder else _own_folder(job, None)
        with folder.locked():
            if not isinstance(error, UserError):
                with (folder.path / LOG).open("a", encoding="utf-8") as log:
                    log.write(redacted("".join(traceback.format_exception(error))))
                message += f" (see {folder.path / LOG})"
            if not (folder.path / names.CONFIG).exists():
                _leave_failed_run(job, folder, message)
    job.outcome = job.outcome._replace(status="failed", error=message)
    _say(job, f"failed: {message}")


def _leave_failed_run(job: Job, folder: RunFolder, message: str) -> None:
    """A job that failed before it had a run gets one too, so that MLflow shows every job."""
    tracking = TrackingSettings.checked(job.config["tracking"] | {"enabled": False})
    params = {key: value for key, value in job.config.items() if key != "overrides"}
    adopt_files(folder.path)
    with suppress(UserError), open_run(folder, tracking, params, {}, print, home=job.home):
        raise UserError(message)


def _own_folder(job: Job, data_hash: str | None) -> RunFolder:
    """Equal settings and data name the same folder, whatever the job's number."""
    config, identity = job.config, _identity(job.config, data_hash)
    stem = re.sub(r"[^\w-]", "_", f"{config['choices']['env']}_{config['choices']['agent']}_seed{config['seed']}")
    path = job.sweep / f"{stem}_{digest(sorted(identity.items()))}"
    if not path.exists():
        path = next((each for each in job.sweep.glob(f"{stem}_*") if _is_format_1_of(each, identity)), path)
    path.mkdir(exist_ok=True)
    job.outcome = job.outcome._replace(folder=path.name)
    return RunFolder(path)


def _identity(config: dict[str, Any], data_hash: str | None) -> dict[str, Any]:
    """A null counts as absent, so that a new optional setting gives no job a new folder."""
    settings = {key: value for key, value in dotted(config).items() if not key.startswith(NOT_TELLING)}
    return {key: value for key, value in (settings | {"data": data_hash}).items() if value is not None}


def _is_format_1_of(folder: Path, identity: dict[str, Any]) -> bool:
    """A job that began in format 1 has no id, and its folder was named in another way."""
    with suppress(UserError, OSError):
        if not re.search(rb"^run_id: (?!null)", (folder / names.CONFIG).read_bytes(), re.MULTILINE):
            stored = read_config(folder)
            return _identity(stored, stored["data_hash"]) == identity
    return False


def _say(job: Job, news: str) -> None:
    print(f"{job.outcome} {news}\n", end="", flush=True)  # in one write, as other jobs print too


def digest(content: Any) -> str:
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()[:8]


@contextmanager
def _saving_before_requeue() -> Iterator[None]:
    """At SIGUSR2, submitit requeues the job and exits at once. Training first gets to save, as it does at SIGTERM."""
    requeue = signal.getsignal(signal.SIGUSR2) if hasattr(signal, "SIGUSR2") else None  # Windows has no such signal
    outside_training = signal.getsignal(signal.SIGTERM)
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
