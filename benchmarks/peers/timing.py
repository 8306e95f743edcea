"""One run of one library, and the stopwatch that every library is timed by."""

import json
import sys
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from typing import Any

from benchmarks.peers.rows import ROWS

WARM_UP = 2  # updates; JAX may compile again for the second


@dataclass(frozen=True)
class Job:
    row_name: str
    library: str
    seed: int
    seconds: float
    threads: int | None = None  # None leaves it to the library
    goal: float | None = None  # the score at which the run stops; None judges nothing
    launched: float = field(default_factory=time.time)

    @property
    def row(self) -> Any:
        return ROWS[self.row_name]


@dataclass
class Run:
    threads: int | None
    start_up: float = 0.0  # from the command to the first step
    first_update: float | None = None  # from the command
    compilation: float = 0.0  # what the warm-up took beyond the later pace
    seconds: float = 0.0  # of training
    rate: float | None = None  # steps a second after the warm-up
    scores: list[tuple[float, float]] = field(default_factory=list)  # seconds of training, and the score then
    rule: float | None = None  # the tuned rule's score

    def seconds_to(self, goal: float) -> float | None:
        return next((seconds for seconds, score in self.scores if score >= goal), None)


class Stopwatch:
    """Training time, with judging left out. Moments are those of `time.time`, which processes share."""

    def __init__(self, job: Job, started: float) -> None:
        self.job, self.run = job, Run(job.threads, start_up=started - job.launched)
        self._origin, self._updates, self._warm = started, 0, (0.0, 0)

    def updated(self, steps: int, now: float) -> None:
        run = self.run
        run.seconds, self._updates = now - self._origin, self._updates + 1
        run.first_update = run.first_update or now - self.job.launched
        if self._updates <= WARM_UP:
            self._warm = run.seconds, steps
        else:
            seconds, warm_steps = self._warm
            run.rate = (steps - warm_steps) / (run.seconds - seconds)
            run.compilation = max(seconds - warm_steps / run.rate, 0.0)

    def judged(self, score: float, began: float, ended: float) -> None:
        self.run.seconds = began - self._origin
        self.run.scores.append((self.run.seconds, score))
        self._origin += ended - began

    @property
    def is_over(self) -> bool:
        job, run = self.job, self.run
        if job.goal is None:
            return run.rate is not None and run.seconds - self._warm[0] >= job.seconds
        return run.seconds >= job.seconds or run.seconds_to(job.goal) is not None


def serve(train: Callable[[Job], Stopwatch]) -> None:
    """A peer's `main`: the job is its argument, and the run its last line of output."""
    print(json.dumps(asdict(train(Job(**json.loads(sys.argv[1]))).run)))
