"""What happens between iterations: logging, validation, checkpoints and stopping. None of it changes the weights."""

import math
import signal
import threading
import time
from dataclasses import replace
from typing import Any, NamedTuple, cast

import numpy as np
from lightning.pytorch import Callback, LightningModule, Trainer
from torch import Tensor

from allot.envs.interface import joined
from allot.errors import NotFiniteError
from allot.evaluation.choice import mean_metrics
from allot.evaluation.playing import play
from allot.evaluation.rules import TunedRules, validation_yardstick, with_recommendation
from allot.networks.policy import Policy, stored_exposures, weights_of
from allot.runs.folder import RunFolder
from allot.runs.history import BEST_RULE
from allot.runs.tracking import OpenRun
from allot.training.learner import Iteration, Learner
from allot.training.module import IterationCallback

LOG_EVERY = 0.005  # of training
MOST_SECONDS_AT_RISK = 300  # between two resume checkpoints


def crossed(iteration: Iteration, learner: Learner, every: float) -> bool:
    steps = learner.settings.in_steps(every)
    return learner.step // steps > iteration.first_step // steps


class Metrics(IterationCallback):
    """Logs means over the episodes since the last time, the update's figures and the speed."""

    def __init__(self, learner: Learner, run: OpenRun) -> None:
        self.learner, self.run = learner, run
        self._episodes: list[np.ndarray] = []

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        self._since = self.learner.step, time.perf_counter()

    def after(self, iteration: Iteration) -> None:
        learner = self.learner
        if len(iteration.episodes):
            self._episodes.append(iteration.episodes)
        if not crossed(iteration, learner, LOG_EVERY):
            return
        (step, then), now = self._since, time.perf_counter()
        groups = {
            "train": mean_metrics(joined(self._episodes)) if self._episodes else {},
            "update": iteration.figures,
            "curriculum": learner.curriculum.metrics() | {"phase": learner.curriculum.mix.phase},
            "speed": {"steps_per_second": (learner.step - step) / (now - then)},
        }
        values = {f"{group}/{name}": value for group, members in groups.items() for name, value in members.items()}
        self.run.log(values, learner.step)
        self._episodes, self._since = [], (learner.step, now)


class PhaseLog(IterationCallback):
    """Records the steps at which each phase starts and ends."""

    def __init__(self, learner: Learner, run: OpenRun) -> None:
        self.learner, self.run = learner, run
        self._phase = learner.curriculum.phase

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        if self.learner.step == 0:
            self._tag("start")

    def after(self, iteration: Iteration) -> None:
        if self.learner.curriculum.phase != self._phase:
            self._tag("end")
            self._phase = self.learner.curriculum.phase
            self._tag("start")

    def on_train_end(self, trainer: Trainer, module: LightningModule) -> None:
        self._tag("end")

    def _tag(self, edge: str) -> None:
        if edge == "start" and self.run.history is not None:
            self.run.history.phase_starts[self._phase] = self.learner.step
        self.run.tag({f"phase.{self._phase}.{edge}_step": self.learner.step})


class Candidate(NamedTuple):
    step: int
    weights: dict[str, Tensor]
    episodes: np.ndarray  # on validation


class Validation(IterationCallback):
    """Plays the fixed validation instances, and keeps the weights that did best within the guards."""

    def __init__(self, learner: Learner, folder: RunFolder, run: OpenRun) -> None:
        self.learner, self.folder, self.run = learner, folder, run
        self.yardstick = validation_yardstick(learner.problem, cast(TunedRules, learner.rules))
        self.latest: Candidate | None = None
        self.best: Candidate | None = None

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        if self.learner.has_imitated:  # so that learning cannot end below where it began
            self._validate()

    def after(self, iteration: Iteration) -> None:
        if crossed(iteration, self.learner, self.learner.settings.validate_every):
            self._validate()

    def final_choice(self) -> tuple[Policy, float]:
        """The last weights compete too, but outside `best`: where a run stops must not change how it goes on."""
        choice = self._better_of_best_and_now()
        return self._judged(choice), self.score_of(choice)

    def score_of(self, candidate: Candidate) -> float:
        return self.yardstick.metric.mean(candidate.episodes)

    def _validate(self) -> None:
        self.best = self._better_of_best_and_now()
        if self.best is self.latest:
            self.folder.save_best(self._judged(self.best).encoded())

    def _judged(self, candidate: Candidate) -> Policy:
        rules = with_recommendation(cast(TunedRules, self.learner.rules), self.yardstick, candidate.episodes)
        return replace(self.learner.policy().with_weights(candidate.weights), step=candidate.step, rules=dict(rules))

    def _better_of_best_and_now(self) -> Candidate:
        learner = self.learner
        if self.latest is None or self.latest.step != learner.step:
            self.latest = self._played(learner.policy())
            if not math.isfinite(score := self.score_of(self.latest)):
                raise NotFiniteError("reward in validation")
            best_rule = learner.rules["validation"][learner.rules["best"]]
            self.run.log({f"validation/{learner.problem.metric.name}": score, BEST_RULE: best_rule}, learner.step)
        rank = self.yardstick.tightened().rank
        return self.best if self.best and rank(self.best.episodes) > rank(self.latest.episodes) else self.latest

    def _played(self, policy: Policy) -> Candidate:
        problem = self.learner.problem
        return Candidate(policy.step, weights_of(policy.network), play(problem, policy.act, problem.source.validation))

    def state_dict(self) -> dict[str, Any]:
        return {"best": self.best and {"step": self.best.step, "weights": self.best.weights}}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        if best := state["best"]:
            self.best = self._played(replace(self.learner.policy().with_weights(best["weights"]), step=best["step"]))


class Checkpoints(IterationCallback):
    def __init__(self, learner: Learner, validation: Validation, folder: RunFolder, run: OpenRun) -> None:
        self.learner, self.validation, self.folder, self.run = learner, validation, folder, run
        self._saved_at = time.monotonic()

    def after(self, iteration: Iteration) -> None:
        settings = self.learner.settings
        due = crossed(iteration, self.learner, settings.checkpoint_every)
        if due:
            self.folder.save_step(self.learner.policy().encoded(), self.learner.step, settings.keep_checkpoints)
        if self.learner.ranks.decide(due or time.monotonic() - self._saved_at > MOST_SECONDS_AT_RISK):
            self.save_for_resume()

    def on_train_end(self, trainer: Trainer, module: LightningModule) -> None:
        self.save_for_resume()

    def save_for_resume(self) -> None:
        parts = {"learner": self.learner.state_dict(), "validation": self.validation.state_dict()}
        inherited = stored_exposures(self.learner.problem.settings.inherited.exposures)
        self.run.save_history()  # first, so that it reaches at least as far as the checkpoint
        self.folder.save_checkpoint(parts | {"inherited": inherited})
        self._saved_at = time.monotonic()


class Stop(Callback):
    """Ends training between iterations: at `steps`, at `max_seconds`, or after Ctrl-C or SIGTERM."""

    def __init__(self, learner: Learner) -> None:
        self.learner = learner
        self.signal: signal.Signals | None = None
        self.seconds = 0.0

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        self._started = time.monotonic()
        if threading.current_thread() is threading.main_thread():  # only there may handlers be set
            for number in (signal.SIGINT, signal.SIGTERM):
                signal.signal(number, self._note)  # Lightning puts back the earlier handlers when it ends

    def _note(self, number: int, frame: object) -> None:
        self.signal = signal.Signals(number)

    def on_train_batch_end(self, trainer: Trainer, *_: object) -> None:
        settings = self.learner.settings
        self.seconds = time.monotonic() - self._started
        out_of_time = settings.max_seconds is not None and self.seconds >= settings.max_seconds
        is_over = self.learner.step >= settings.steps or out_of_time or self.signal is not None
        trainer.should_stop = self.learner.ranks.decide(is_over)


class Follow(Callback):
    """What every other rank does while the leader runs `Checkpoints` and then `Stop`."""

    def __init__(self, learner: Learner) -> None:
        self.learner = learner

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        for number in (signal.SIGINT, signal.SIGTERM):  # a scheduler sends them to every process
            signal.signal(number, signal.SIG_IGN)

    def on_train_batch_end(self, trainer: Trainer, *_: object) -> None:
        if self.learner.ranks.decide():
            self.learner.state_dict()
        trainer.should_stop = self.learner.ranks.decide()

    def on_train_end(self, trainer: Trainer, module: LightningModule) -> None:
        self.learner.state_dict()
