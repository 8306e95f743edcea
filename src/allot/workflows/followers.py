"""The other processes of `hardware=ddp`. Lightning's own launcher would run the whole command again, sweep and all."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch

from allot.errors import UserError
from allot.training.ranks import Ranks
from allot.workflows.learner import TrainSettings, build_learner


@contextmanager
def followers(ranks: Ranks, settings: TrainSettings, saved: list[dict[str, Any]]) -> Iterator[None]:
    """Start ranks 1 and up, each from its saved state if any. They end with the block, or with this process."""
    threads = torch.get_num_threads()
    with TemporaryDirectory() as folder:
        processes = [
            subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, folder, str(rank), str(ranks.size)],
                stdin=subprocess.DEVNULL,
                start_new_session=True,  # Ctrl-C is for the leader, which then stops them all at one step
            )
            for rank in range(1, ranks.size)
        ]
        try:
            _await_start(processes, Path(folder))
            with ranks.meeting(Path(folder)):
                ranks.from_leader([None, *((settings, state, threads) for state in saved or [{}] * len(processes))])
                yield
        except RuntimeError as error:
            if "gloo" not in str(error).lower():
                raise
            raise UserError(
                "A process of hardware=ddp has ended. Go on from the last checkpoint with resume=."
            ) from None
        finally:
            for process in processes:
                if process.returncode is None:  # with its environments' workers, which would complain of its end
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()


def _await_start(processes: list[subprocess.Popen[bytes]], folder: Path) -> None:
    """The meeting itself would wait half an hour for a process that has died."""
    while len(list(folder.glob("started_*"))) < len(processes):
        if any(process.poll() is not None for process in processes):
            raise UserError("A process of hardware=ddp could not start.")
        time.sleep(0.05)


def follow(folder: Path, ranks: Ranks) -> None:
    (folder / f"started_{ranks.own}").touch()
    with ranks.meeting(folder):
        from allot.training.callbacks import Follow
        from allot.training.module import fit

        settings, saved, threads = ranks.from_leader()
        learner = build_learner(settings, resumed_with=() if saved else None, rank=ranks.own)
        torch.set_num_threads(threads)
        if saved:
            learner.load_state_dict(saved)
        else:
            learner.begin()
        fit(learner, [Follow(learner)])


if __name__ == "__main__":
    try:
        follow(Path(sys.argv[1]), Ranks(*map(int, sys.argv[2:])))
    except RuntimeError as error:
        if "gloo" not in str(error).lower():  # or else the leader has gone, and said why
            raise
