"""What the tuner tells others: callbacks, the log and MLflow. None of them can take the service down."""

import inspect
import logging
import threading
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

from allot.errors import UserError
from allot.online.declarations import Episode, Verdict
from allot.online.explanation import Explanation
from allot.online.safety import State
from allot.runs.journal import Journal
from allot.runs.names import UPLOAD_LOG
from allot.runs.provenance import as_params, software

logger = logging.getLogger("allot.online")
PATIENCE_SECONDS = 20  # how long `stop` waits for MLflow
TROUBLES = ("worse", "limit", "no feedback")
LONGEST_NOTE = 5000  # characters, which every MLflow store takes


class Reporter:
    def __init__(
        self,
        on_episode_end: Callable[[Episode], object] | None,
        on_policy_update: Callable[[Verdict], object] | None,
        on_rollback: Callable[[Verdict], object] | None,
    ) -> None:
        self._on_episode_end, self._on_policy_update, self._on_rollback = on_episode_end, on_policy_update, on_rollback
        for callback in filter(None, (on_episode_end, on_policy_update, on_rollback)):
            if not callable(callback) or inspect.iscoroutinefunction(callback):
                raise UserError(
                    f"A callback must be a plain function, not {callback!r}. It can call loop.call_soon_threadsafe."
                )
        self._lock = threading.Lock()
        self._faults: Counter[str] = Counter()
        self._journal: Journal | None = None
        self._written_at_last_log = 0

    def fault(self, kind: str, message: str) -> None:
        """Every fault is counted. The log gets the 1st, 2nd, 4th, 8th... of a kind, so that it is not flooded."""
        with self._lock:
            self._faults[kind] += 1
            count = self._faults[kind]
        if count.bit_count() == 1:
            logger.warning("%s (%s fault number %d)", message, kind, count)

    def faults(self) -> dict[str, int]:
        with self._lock:
            return dict(self._faults)

    def tell(self, verdict: Verdict | None) -> None:
        if verdict is None:
            return
        kind = "promotion" if verdict.is_promotion else "rollback"
        logger.log(logging.WARNING if verdict.reason in TROUBLES else logging.INFO, "%s: %s", kind, verdict)
        evidence = {"difference": verdict.difference, "pairs": verdict.pairs}
        evidence |= dict(zip(("interval_low", "interval_high"), verdict.interval or (), strict=False))
        self._track({f"{kind}/{verdict.reason}/{name}": value for name, value in evidence.items()}, verdict.step)
        self._call(self._on_policy_update if verdict.is_promotion else self._on_rollback, verdict)

    def tell_state(self, before: State, after: State, breached: str | None) -> None:
        """Say when trouble lasts even at the safest known setting."""
        if after is not before and after is State.SEEKING:
            self.fault(
                "limit", f"{breached} is often past its limit, so the tuner seeks the setting that breaches least"
            )
        if after is not before and after is State.BLIND:
            self.fault("feedback", "no usable feedback comes, so the knobs stay at the safest known setting")

    def tell_beliefs(self, explanation: Explanation, step: int) -> None:
        """As the run's description, and as metrics for each level of load."""
        metrics: dict[str, Any] = {"belief/avoided": len(explanation.avoided), "belief/lag": explanation.lag}
        for number, level in enumerate(explanation.levels, 1):
            figures = {"gain": level.gain, "gain_low": level.interval[0], "gain_high": level.interval[1]}
            figures |= {f"signals/{name}": value for name, value in level.signals.items()} | _numeric(level.knobs)
            metrics |= {f"belief/level_{number}/{name}": value for name, value in figures.items()}
        self._track(metrics, step)
        with self._lock:
            if self._journal:
                self._journal.tags({"mlflow.note.content": str(explanation).replace("\n", "\n\n")[:LONGEST_NOTE]})

    def tell_episode(self, episode: Episode | None, step: int) -> None:
        if episode is None:
            return
        figures = {"episode/mean_reward": episode.mean_reward, "episode/epsilon": episode.epsilon}
        self._track(figures | _numeric(episode.knobs), step)
        self._call(self._on_episode_end, episode)

    def log(self, statistics: dict[str, Any]) -> None:
        logger.info("%s", ", ".join(f"{name} {value}" for name, value in statistics.items()))
        if journal := self._journal:
            sent, written = journal.progress()
            if sent < self._written_at_last_log:
                self.fault("tracking", f"MLflow is behind or unreachable; its records wait in {journal.folder}")
            self._written_at_last_log = written

    def open_journal(self, folder: Path, settings: dict[str, Any]) -> None:
        try:
            journal = Journal(folder)
            journal.start("online", folder.name, Path.cwd(), as_params(settings), software())
            journal.start_uploading(PATIENCE_SECONDS)
            self._journal = journal
        except (OSError, ValueError) as error:
            self.fault("tracking", f"tracking could not start: {error!r}")

    def close_journal(self) -> None:
        with self._lock:
            journal, self._journal = self._journal, None
        if journal and not journal.close("FINISHED"):
            log = journal.folder / UPLOAD_LOG
            self.fault(
                "tracking", f"MLflow did not get everything (see {log}); `allot sync run={journal.folder}` sends it"
            )

    def _track(self, metrics: dict[str, float], step: int) -> None:
        with self._lock:
            if self._journal:
                self._journal.metrics(metrics, step)

    def _call(self, callback: Callable[[Any], object] | None, event: Any) -> None:
        try:
            if callback:
                callback(event)
        except Exception as error:  # the user's own code, in the service's thread
            self.fault("callback", f"{getattr(callback, '__name__', 'a callback')} raised {error!r}")


def _numeric(knobs: dict[str, Any]) -> dict[str, float]:
    return {f"knobs/{name}": value for name, value in knobs.items() if isinstance(value, int | float)}
