"""`allot train` as a user starts it, timed by the lines that it writes to tracking.jsonl."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from allot.runs.journal import read_events
from allot.runs.names import JOURNAL
from benchmarks.peers.rows import COLD, DDP, LEARN_FROM, REPLAY, WIDTH, Race, Speed, Start
from benchmarks.peers.timing import Job, Run, Stopwatch

POLL_SECONDS = 0.25
EQUAL_WORK = {
    "ppo": f"network.hidden=[{WIDTH},{WIDTH}] network.activation=tanh network.separate_value=true",
    "recurrent": f"network.hidden=[{WIDTH}] network.gru={WIDTH} network.activation=tanh network.separate_value=false",
    "dqn": f"network.hidden=[{WIDTH},{WIDTH}] network.activation=relu network.layer_norm=false agent.updates=1 "
    f"agent.replay={REPLAY} agent.learn_from={LEARN_FROM} agent.n_step=1 agent.double=false "
    "agent.munchausen=0 agent.temperature=0 agent.dueling=none",
}


def overrides(job: Job) -> str:
    row = job.row
    if isinstance(row, Speed):
        hardware, share = ("ddp", 2) if job.library == DDP else ("auto", 1)  # two processes do half the work each
        agent = (
            "agent=dqn steps=2000000" if row.agent == "dqn" else f"agent=ppo steps=8000000 agent.epochs={row.epochs}"
        )
        return (
            f"env=gym env.id={row.env} {agent} hardware={hardware} agent.envs={row.envs // share} "
            f"agent.rollout={row.rollout} agent.batch={row.batch // share} {EQUAL_WORK[row.agent]} "
            "validate_every=1e9"  # no peer validates either
        )
    if isinstance(row, Race):
        judging = f"validate_every={row.judge_every} env.validation_instances={row.episodes}"
        return f"{row.preset} agent={row.agent} {judging}"
    return f"agent={row.agent} steps=200000"  # so short that every iteration is logged


def train(job: Job, home: Path) -> Run:
    """`home` is the folder that the command runs in, which keeps MLflow's database from run to run."""
    with tempfile.TemporaryDirectory(dir=home) as scratch:
        folder = Path(scratch) / "run"
        command = [str(Path(sys.executable).with_name("allot")), "train", *overrides(job).split()]
        environment = os.environ | ({"NUMBA_CACHE_DIR": scratch} if job.library == COLD else {})
        with subprocess.Popen(
            [*command, f"seed={job.seed}", f"run_dir={folder}"], cwd=home, env=environment, stdout=subprocess.DEVNULL
        ) as process:
            try:
                return _follow(job, _events(folder, process))
            finally:
                process.terminate()


def _events(folder: Path, process: subprocess.Popen[bytes]) -> Iterator[dict[str, Any]]:
    offset, status = 0, None
    while status is None:
        status = process.poll()
        if (folder / JOURNAL).exists():
            events, offset = read_events(folder, offset)
            yield from events
        time.sleep(POLL_SECONDS)
    if status:
        raise subprocess.CalledProcessError(status, process.args)


def _follow(job: Job, events: Iterator[dict[str, Any]]) -> Run:
    previous = next(event for event in events if any(tag.endswith(".start_step") for tag in event.get("tags", ())))
    watch = Stopwatch(job, previous["time"])
    run = watch.run
    for event in events:
        metrics = event.get("metrics", {})
        if "update/gradient_norm" in metrics:
            watch.updated(event["step"], event["time"])
        elif "validation/return" in metrics:
            # The line before it is written just before judging begins. If there is none, judging counts as training.
            began = previous["time"] if previous.get("step") == event["step"] else event["time"]
            watch.judged(metrics["validation/return"], began, event["time"])
            run.rule = metrics["validation/best_rule"]
        previous = event if metrics else previous
        if _has_enough(watch):
            break
    return run


def _has_enough(watch: Stopwatch) -> bool:
    job, run = watch.job, watch.run
    if isinstance(job.row, Start):
        return run.first_update is not None
    if isinstance(job.row, Speed):
        return watch.is_over
    # A race also lasts until the tuned rule is passed.
    return run.rule is not None and watch.is_over and (run.seconds >= job.seconds or bool(run.seconds_to(run.rule)))
