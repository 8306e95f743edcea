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
from allot.networks.policy import Policy, weights_of
from allot.online import storage
from allot.online.control import Control
from allot.online.declarations import (
    DQN_KEYWORDS,
    Action,
    Episode,
    Knob,
    LearnerName,
    Panel,
    TunerSettings,
    Verdict,
    as_number,
    checked_weights,
)
from allot.online.dqn_learner import NETWORK, DQNLearner, Step, check_policy, warm_up
from allot.online.explanation import Explanation, explain
from allot.online.feedback import RewardGlitches, Silence
from allot.online.ledger import Ledger
from allot.online.reporting import Reporter, logger

State = Mapping[str, float] | Sequence[float]
LARGEST_REWARD = 1e100  # its square must stay finite
WAKE_SECONDS = 0.25
BELIEF_GROWTH = 1.02  # of the steps, between two records of its beliefs, so that months of them stay small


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
        self._learner = self.settings.chosen_learner(has_start=self._start is not None)
        self._reporter = Reporter(on_episode_end, on_policy_update, on_rollback)

        # `_lock` is held only for moments, and guards what `act` touches. `_learning` guards the DQN.
        self._lock, self._learning, self._switching = threading.Lock(), threading.Lock(), threading.Lock()
        self._wake, self._paused = threading.Event(), False
        self._thread: threading.Thread | None = None
        self._claim = self._folder and FileLock(self._folder / ".tuner.lock", thread_local=False)
        # Drawing weights borrows torch's global generator, so it happens only here, and later networks are copies.
        self._blank = (
            self._start.network if self._start else build_network(self._panel.spec, NETWORK, self.settings.seed)
        )
        self._file_time: int | None = None
        self._begin(None)
        self._load_if_changed()
        if self._dqn:
            warm_up(self._panel)

    def _load_if_changed(self) -> None:
        """An earlier tuner may have saved again between this one's making and its start."""
        if self._folder and (file_time := storage.written_at(self._folder)) != self._file_time:
            saved = storage.read(self._folder, self._declared("dqn"))
            if saved and saved["learner"] != self._learner:
                self._accept_learner(saved["learner"])
            with self._learning, self._lock:
                self._begin(saved)
            self._file_time = file_time

    def _declared(self, learner: LearnerName) -> dict[str, Any]:
        """What a saved state must share with this tuner."""
        replay = {"replay": self.settings.replay} if learner == "dqn" else {}
        return self._panel.declared() | {"reward": self._weights} | replay

    def _accept_learner(self, stored: LearnerName) -> None:
        """A stored tuner goes on with its learner, unless the user has asked for the other in so many words."""
        holds = f"{self._folder} holds a tuner with learner={stored!r}"
        if self.settings.learner or self._start:
            asked = "start_from" if self._start else f"learner={self.settings.learner!r}"
            raise UserError(f"{holds}, which does not go with {asked}. Leave that out, or use a new folder.")
        if keywords := self.settings.dqn_keywords(has_start=False):
            logger.warning("%s, and goes on with it. For %s to apply, use a new folder.", holds, ", ".join(keywords))

    def _begin(self, saved: dict[str, Any] | None) -> None:
        learner = saved["learner"] if saved else self._learner
        control, ledger = Control(self._panel, self.settings, learner), Ledger(self.settings, learner)
        self._dqn = self._dqn_from(saved) if learner == "dqn" else None
        self._unlearned: deque[Step] = deque(maxlen=self.settings.replay)
        self._started_from = saved["start_from"] if saved else None
        if saved:
            storage.restore(saved, control, ledger, self._blank)
            self._unlearned.extend(Step(*step) for step in saved["unlearned"])
        if self._start and (fingerprint := storage.fingerprint(self._start)) != self._started_from:
            control.waiting = self._start.with_weights(weights_of(self._start.network))
            self._started_from = fingerprint
        self._control, self._ledger = control, ledger
        self._save_is_due = False
        self._silence, self._glitches = Silence(), RewardGlitches()

    def _dqn_from(self, saved: dict[str, Any] | None) -> DQNLearner:
        if saved is None:
            return DQNLearner(self._panel, self.settings, copy.deepcopy(self._blank))
        dqn = DQNLearner(
            self._panel, self.settings, storage.network_like(saved["dqn"]["network"], self._blank, self._panel)
        )
        dqn.load_state_dict(saved["dqn"]["state"])
        return dqn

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
            control, ledger = self._control, self._ledger
            if positions is not None:
                control.moved_by_others(positions)
            verdict = self._judged(control.check_limits(signals, ledger.counts["steps"]) or self._check_silence())
            action = control.act(signals, allowed, ledger.epsilon if self._is_learning else None, time.monotonic())
        self._reporter.tell(verdict)
        return action

    def _check_silence(self) -> Verdict | None:
        if not self._silence.lengthen() or not self._is_learning:
            return None
        control, ledger, nothing = self._control, self._ledger, self._panel.read(None)
        return control.check_feedback(control.positions, math.nan, nothing, ledger.reward_scale, ledger.counts["steps"])

    def record_step(self, state: State, action: Action, reward: float | Mapping[str, float], next_state: State) -> None:
        """Say what followed an action."""
        if not isinstance(action, Action) or len(action.positions[1]) != len(self._panel.defaults):
            self._reporter.fault("argument", "a step is left out: it needs the action that act() returned")
            return
        signals, next_signals, reward = self._read(state), self._read(next_state), self._read_reward(reward)
        with self._lock:
            control, ledger, before = self._control, self._ledger, self._control.safety.state
            self._silence.end()
            if is_glitch := self._glitches.spot(reward):
                reward = math.nan
            episode = ledger.add(reward, action.knobs) if math.isfinite(reward) else None
            step, scale = ledger.counts["steps"], ledger.reward_scale
            verdict = control.check_feedback(action.positions[1], reward, next_signals, scale, step)
            if self._is_learning:
                self._guarded("learning", lambda: self._learn(signals, action, reward, next_signals))
                if not self.settings.shadow:
                    verdict = verdict or control.judge(action, reward, scale, step)
            self._judged(verdict)
            self._save_is_due |= bool(episode and episode.number % self.settings.save_every_episodes == 0)
            after, breached = control.safety.state, control.safety.limits.breached
        if is_glitch:
            self._reporter.fault("glitch", "a reward is far larger than those before it, and is taken as missing")
        self._reporter.tell(verdict)
        self._reporter.tell_state(before, after, breached)
        self._reporter.tell_episode(episode, step)

    def _learn(self, signals: np.ndarray, action: Action, reward: float, next_signals: np.ndarray) -> None:
        self._control.learn(signals, action, reward, next_signals)
        if self._dqn and action.slot is not None and np.isfinite([reward, *signals, *next_signals]).all():
            before, after = action.positions
            if before != after:
                reward -= self._control.climber.change_cost
            self._unlearned.append(Step(signals.tolist(), before, action.slot, reward, next_signals.tolist(), after))
            if len(self._unlearned) == self.settings.train_every_steps:
                self._wake.set()

    @property
    def _is_learning(self) -> bool:
        return self._thread is not None and not self._paused

    def _read_reward(self, reward: float | Mapping[str, float]) -> float:
        """NaN, unless it is a finite number."""
        if isinstance(reward, Mapping):
            terms = [weight * as_number(reward.get(name)) for name, weight in self._weights.items()]
            reward = sum(terms) if terms else math.nan
        if abs(reward := as_number(reward)) < LARGEST_REWARD:
            return reward
        self._reporter.fault("reward", "a reward is missing or not finite, which counts against any recent change")
        return math.nan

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
                try:
                    self._folder.mkdir(parents=True, exist_ok=True)
                    self._claim.acquire(timeout=0)
                except Timeout:
                    raise UserError(
                        f"Another tuner is running in {self._folder}. Give each a folder of its own."
                    ) from None
                except OSError as error:
                    raise UserError(f"{self._folder} cannot be the tuner's folder: {error.strerror}.") from None
            try:
                self._load_if_changed()
                if self._folder and self.settings.tracking:
                    settings = self.settings.model_dump(exclude=set(() if self._dqn else DQN_KEYWORDS))
                    settings |= self._declared(self._control.learner) | {"learner": self._control.learner}
                    self._reporter.open_journal(self._folder, settings)
                self._thread = threading.Thread(target=self._work, name="allot-tuner", daemon=True)
                self._thread.start()
            except BaseException:
                self._thread = None
                self._release()
                raise

    def _release(self) -> None:
        self._reporter.close_journal()
        if self._claim:
            self._claim.release()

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
            self._guarded("tracking", self._track_beliefs)
            self._release()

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
                "learner": control.learner,
                "state": control.safety.state.value,
                "updates": self._dqn.updates if self._dqn else control.model.updates,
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

    def explain(self) -> Explanation:
        """The best setting for each level of load, its gain over the defaults, and what is avoided. It prints well."""
        with self._lock:
            return explain(self._control)

    def _track_beliefs(self) -> None:
        if self.settings.tracking:
            self._reporter.tell_beliefs(self.explain(), self._ledger.counts["steps"])

    def episode_history(self, n: int | None = None) -> list[Episode]:
        """The last `n` episodes, or all that are kept, oldest first."""
        with self._lock:
            episodes = list(self._ledger.episodes)
        return episodes if n is None else episodes[max(len(episodes) - n, 0) :]

    def train_now(self) -> None:
        """Train the DQN for a round in this thread, and line up the result for a trial. The model is never behind."""
        with self._learning:
            with self._lock:
                fewest = min(self.settings.batch, self.settings.train_every_steps or math.inf)
                if not self._dqn or not self._is_learning or len(self._unlearned) < fewest:
                    return
                steps, self._unlearned = self._unlearned, deque(maxlen=self.settings.replay)
            policy = self._dqn.learn(steps, self._yield_to_service)
            with self._lock:
                self._control.waiting = policy or self._control.waiting

    def _yield_to_service(self) -> bool:
        """Leave the interpreter to the service for a moment, and say whether to break off."""
        time.sleep(0.0005)
        return not self._is_learning

    def _work(self) -> None:
        settings = self.settings
        trained = logged = time.monotonic()
        tracked = 0  # the step of the beliefs that MLflow last got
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
                if self._control.model.steps > tracked * BELIEF_GROWTH:
                    tracked = self._control.model.steps
                    self._guarded("tracking", self._track_beliefs)
            self._wake.wait(min(WAKE_SECONDS, settings.train_every_seconds or math.inf))
            self._wake.clear()

    def _save(self) -> None:
        with self._learning:
            with self._lock:
                self._save_is_due = False
                content = storage.contents(self._control, self._ledger, self._unlearned)
                content |= {"declared": self._declared(self._control.learner), "start_from": self._started_from}
            if self._folder and self._claim:
                with self._claim.acquire(timeout=0):
                    storage.write(self._folder, content, self._dqn)
                    self._file_time = storage.written_at(self._folder)

    def _guarded(self, kind: str, work: Callable[[], None]) -> None:
        try:
            work()
        except Exception as error:  # it must neither end the thread nor reach the service
            self._reporter.fault(kind, f"{kind} failed, and the policy in charge goes on: {error!r}")
