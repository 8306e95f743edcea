"""The tuner as a service uses it: its methods, its lock and its background thread."""

import copy
import math
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
from filelock import FileLock, Timeout

from allot.errors import UserError
from allot.networks.build import build_network
from allot.networks.policy import Policy
from allot.online import storage
from allot.online.control import Control
from allot.online.declarations import Action, Episode, Knob, Panel, TunerSettings, Verdict, as_number, checked_weights
from allot.online.ledger import Ledger
from allot.online.reporting import Reporter
from allot.online.student import NETWORK, Step, Student, check_policy, warm_up
from allot.runs import tensor_files

State = Mapping[str, float] | Sequence[float]
LARGEST_REWARD = 1e100  # its square must stay finite
WAKE_SECONDS = 0.25


class Tuner:
    """Steps a service's knobs towards more reward. Every method is safe from any thread.

    `reward` gives weights by metric, if `record_step` is to get metrics instead of a number. With a `folder`, state
    survives a restart. `start_from` is a policy trained offline. Other keywords are those of `TunerSettings`.
    Mistakes in these arguments raise; once the tuner is made, trouble is logged and counted instead.
    """

    def __init__(
        self,
        knobs: Mapping[str, Knob],
        signals: Sequence[str],
        reward: Mapping[str, float] | None = None,
        *,
        folder: Path | str | None = None,
        start_from: Policy | Path | str | None = None,
        on_episode_end: Callable[[Episode], object] | None = None,
        on_policy_update: Callable[[Verdict], object] | None = None,
        on_rollback: Callable[[Verdict], object] | None = None,
        **settings: Any,
    ) -> None:
        self.settings, self._panel = TunerSettings.checked(settings), Panel(knobs, signals)
        self._folder = None if folder is None else Path(folder).expanduser().resolve()
        self.settings.check_against(self._panel.signals, has_folder=folder is not None)
        self._weights = checked_weights(reward or {})
        self._start = Policy.load(start_from) if isinstance(start_from, Path | str) else start_from
        check_policy(self._start, self._panel)
        self._reporter = Reporter(on_episode_end, on_policy_update, on_rollback)

        # `_lock` is held only for moments, and guards what `act` touches. `_learning` guards the student.
        self._lock, self._learning, self._switching = threading.Lock(), threading.Lock(), threading.Lock()
        self._wake, self._paused = threading.Event(), False
        self._thread: threading.Thread | None = None
        self._claim = self._folder and FileLock(self._folder / ".tuner.lock", thread_local=False)
        warm_up(self._panel)
        # Drawing weights borrows torch's global generator, so it happens only here, and later networks are copies.
        self._blank = (
            self._start.network if self._start else build_network(self._panel.spec, NETWORK, self.settings.seed)
        )
        self._file_time: int | None = None
        self._begin(None)
        self._load_if_changed()

    def _load_if_changed(self) -> None:
        """An earlier tuner may have saved again between this one's making and its start."""
        if self._folder and (file_time := storage.written_at(self._folder)) != self._file_time:
            saved = storage.read(self._folder, self._panel.declared(), self.settings.replay)
            with self._learning, self._lock:
                self._begin(saved)
            self._file_time = file_time

    def _begin(self, saved: dict[str, Any] | None) -> None:
        network = copy.deepcopy(self._blank)
        if saved and saved["network"] != network.settings.model_dump():
            network = build_network(self._panel.spec, saved["network"])
        self._student = Student(self._panel, self.settings, network)
        self._control, self._ledger = Control(self._panel, self.settings), Ledger(self.settings)
        self._unlearned: deque[Step] = deque(maxlen=self.settings.replay)
        self._save_is_due = False
        if saved:
            storage.restore(saved, self._control, self._ledger, self._student)
            self._unlearned.extend(Step(*step) for step in saved["unlearned"])
        elif self._start:
            self._control.waiting = self._student.policy()

    @property
    def actions(self) -> tuple[str, ...]:
        """Their names, in the order of a mask."""
        return self._panel.spec.actions

    @property
    def knobs(self) -> dict[str, Any]:
        with self._lock:
            return self._panel.values(self._control.positions)

    def act(self, state: State, mask: Sequence[bool] | None = None, knobs: Mapping[str, Any] | None = None) -> Action:
        """The knobs to apply now. `mask` vetoes actions; `knobs` says where they stand, if others move them."""
        signals, allowed = self._read(state), np.ones(len(self.actions), np.bool_)
        try:
            allowed &= np.reshape(mask, allowed.shape).astype(np.bool_) if mask is not None else True
            positions = self._panel.positions(knobs) if knobs is not None else None
        except (KeyError, TypeError, ValueError) as error:
            self._reporter.fault("argument", f"mask or knobs do not fit the declaration, so the knobs hold: {error!r}")
            allowed[:], positions = False, None
        with self._lock:
            control = self._control
            if positions is not None:
                control.moved_by_others(positions)
            breach = self._judged(control.check_limits(signals, self._ledger.counts["steps"]))
            action = control.act(
                signals, allowed, self._ledger.epsilon if self._is_learning else None, time.monotonic()
            )
        self._reporter.tell(breach)
        return action

    def record_step(self, state: State, action: Action, reward: float | Mapping[str, float], next_state: State) -> None:
        """Say what followed an action."""
        signals, next_signals = self._read(state), self._read(next_state)
        if isinstance(reward, Mapping):
            terms = [weight * as_number(reward.get(name)) for name, weight in self._weights.items()]
            reward = sum(terms) if terms else math.nan
        if not isinstance(action, Action) or not abs(reward := as_number(reward)) < LARGEST_REWARD:
            self._reporter.fault("reward", "a step is left out: it needs an action from act(), and a finite reward")
            return
        with self._lock:
            control, ledger, step = self._control, self._ledger, self._ledger.counts["steps"] + 1
            episode = ledger.add(reward, action.knobs)
            verdict = control.check_limits(next_signals, step)
            if self._is_learning and action.slot is not None:
                if np.isfinite(signals).all() and np.isfinite(next_signals).all():
                    before, after = action.positions
                    self._unlearned.append(
                        Step(signals.tolist(), before, action.slot, reward, next_signals.tolist(), after)
                    )
                verdict = verdict or control.record(action, reward, ledger.reward_scale, step)
            self._judged(verdict)
            self._save_is_due |= bool(episode and episode.number % self.settings.save_every_episodes == 0)
            if len(self._unlearned) == self.settings.train_every_steps:
                self._wake.set()
        self._reporter.tell(verdict)
        self._reporter.tell_episode(episode, step)

    @property
    def _is_learning(self) -> bool:
        return self._thread is not None and not self._paused and not self.settings.shadow

    def _read(self, state: State) -> np.ndarray:
        signals = self._panel.read(state)
        if not np.isfinite(signals).all():
            name = self._panel.signals[np.isfinite(signals).argmin()]
            self._reporter.fault("signal", f"{name} is missing or not finite, so the knobs hold and nothing is learned")
        return signals

    def _judged(self, verdict: Verdict | None) -> Verdict | None:
        if verdict:
            self._ledger.counts["promotions" if verdict.is_promotion else "rollbacks"] += 1
            self._save_is_due = True
        return verdict

    def start(self) -> None:
        """Begin exploring and learning. Before this, and after `stop`, the tuner acts as if paused."""
        with self._switching:
            if self._thread is not None:
                return
            if self._claim and self._folder:
                self._folder.mkdir(parents=True, exist_ok=True)
                try:
                    self._claim.acquire(timeout=0)
                except Timeout:
                    raise UserError(
                        f"Another tuner is running in {self._folder}. Give each a folder of its own."
                    ) from None
                self._load_if_changed()
                if self.settings.tracking:
                    self._reporter.open_journal(self._folder, self.settings.model_dump() | self._panel.declared())
            self._thread = threading.Thread(target=self._work, name="allot-tuner", daemon=True)
            self._thread.start()

    def stop(self) -> None:
        """End the background thread, and save."""
        with self._switching:
            thread, self._thread = self._thread, None
            if thread is None:
                return
            self._wake.set()
            thread.join()
            with self._lock:
                self._control.hand_over()
            self._guarded("save", self._save)
            self._reporter.close_journal()
            if self._claim:
                self._claim.release()

    def pause(self) -> None:
        """No learning, no exploring and no trial: the last good policy acts."""
        with self._lock:
            self._paused = True
            self._control.hand_over()

    def resume(self) -> None:
        with self._lock:
            if self._paused:
                self._paused = False
                self._control.hand_over()

    def reset(self) -> None:
        """Forget everything learned, also in the folder, and return to the defaults."""
        with self._learning, self._lock:
            self._begin(None)
        self._guarded("save", self._save)

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def statistics(self) -> dict[str, Any]:
        with self._lock:
            control, ledger = self._control, self._ledger
            return {
                **ledger.counts,
                "updates": self._student.updates,
                "epsilon": ledger.epsilon if self._is_learning else 0.0,
                "mean_reward": ledger.episodes[-1].mean_reward if ledger.episodes else None,
                "reward_scale": ledger.reward_scale,
                "knobs": self._panel.values(control.positions),
                "in_charge": "defaults" if control.good.policy is None else "policy",
                "on_trial": control.new is not None,
                "running": self._thread is not None,
                "paused": self._paused,
                "faults": self._reporter.faults(),
            }

    def episode_history(self, n: int | None = None) -> list[Episode]:
        """The last `n` episodes, or all that are kept, oldest first."""
        with self._lock:
            episodes = list(self._ledger.episodes)
        return episodes if n is None else episodes[max(len(episodes) - n, 0) :]

    def train_now(self) -> None:
        """Train one round in the calling thread, and line up the result for a trial."""
        with self._learning:
            with self._lock:
                if not self._is_learning or len(self._unlearned) < min(
                    self.settings.batch, self.settings.train_every_steps or math.inf
                ):
                    return
                steps, self._unlearned = self._unlearned, deque(maxlen=self.settings.replay)
            policy = self._student.learn(steps, self._yield_to_service)
            with self._lock:
                self._control.waiting = policy or self._control.waiting

    def _yield_to_service(self) -> bool:
        """Leave the interpreter to the service for a moment, and say whether to break off."""
        time.sleep(0.0005)
        return not self._is_learning

    def _work(self) -> None:
        settings = self.settings
        trained = logged = time.monotonic()
        while self._thread is threading.current_thread():
            now = time.monotonic()
            by_time = now - trained >= (settings.train_every_seconds or math.inf)
            if by_time or len(self._unlearned) >= (settings.train_every_steps or math.inf):
                trained = now
                self._guarded("training", self.train_now)
            if self._save_is_due:
                self._guarded("save", self._save)
            if now - logged >= settings.log_every_seconds:
                logged = now
                self._reporter.log(self.statistics())
            self._wake.wait(min(WAKE_SECONDS, settings.train_every_seconds or math.inf))
            self._wake.clear()

    def _save(self) -> None:
        with self._learning:
            with self._lock:
                self._save_is_due = False
                content = storage.contents(self._control, self._ledger, self._unlearned)
            if self._folder and self._claim:
                with self._claim.acquire(timeout=0):
                    tensor_files.save(storage.completed(content, self._student), self._folder / storage.FILE)
                    self._file_time = storage.written_at(self._folder)

    def _guarded(self, kind: str, work: Callable[[], None]) -> None:
        try:
            work()
        except Exception as error:  # nothing in the background may end the thread, or reach the service
            self._reporter.fault(kind, f"{kind} failed, and the policy in charge goes on: {error!r}")
