"""The state machine that takes a service out of trouble, whichever learner led it there.

| State | The knobs | It ends |
|---|---|---|
| NORMAL | Follow the learner | At a bad step: SUSPICIOUS. Past a limit: RECOVERING |
| SUSPICIOUS | Hold | If the trouble passes: NORMAL. If it lasts: RECOVERING |
| RECOVERING | Stand at a sound setting | If the trouble passes: NORMAL. Else BLIND, or past a limit SEEKING |
| BLIND | Stand at the refuge | With the next feedback: NORMAL |
| SEEKING | Seek the least breach | When the limits have held for a while: NORMAL |
"""

import math
from enum import StrEnum, auto
from typing import Any, Literal, NamedTuple

import numpy as np

from allot.online.feedback import Usual
from allot.online.hazards import Hazards
from allot.online.limits import Limits
from allot.surrogate.grid import Positions
from allot.surrogate.model import RewardModel

BLAME_STEPS = 16  # after a change has had time to show, trouble within so many steps counts against it
PATIENCE = 8  # steps that any trouble is given to pass by itself
RECOVERY_STEPS = 40  # that a collapse is given after a rollback; a service that crashed needs time to restart
PROVEN_STEPS = 100  # after so many sound ones, a setting's earlier failures are forgiven
LONGEST_DOUBT = 4  # steps, after which even a slight collapse counts
CONVICTION = 3  # noise deviations that the shortfalls of a collapse must add up to
CLEAR_STEPS = 16  # within the limits, that end a search
Trouble = Literal["worse", "no feedback", "limit"]


class State(StrEnum):
    NORMAL = auto()
    SUSPICIOUS = auto()
    RECOVERING = auto()
    BLIND = auto()
    SEEKING = auto()


class Retreat(NamedTuple):
    reason: Trouble
    to: Positions
    difference: float = 0.0  # the latest reward less the usual one


class Safety:
    def __init__(self, model: RewardModel, limits: Limits) -> None:
        self._model, self.limits, self.hazards = model, limits, Hazards(model)
        self.state, self._steps_in_state = State.NORMAL, 0
        self._usual = Usual(model)
        self._trouble: Trouble = "worse"
        self._doubt = 0.0  # the sum of the shortfalls, while SUSPICIOUS
        self._pressure = 0.0  # recent steps in a breach that was not easing
        self._margin, self._had_room = math.inf, False  # to the limits: now, and before the latest change
        self._positions, self._held = model.grid.defaults, 0
        self._sound = self._before = model.grid.defaults  # the last setting that proved sound, and the one before this

    def allows(self, settings: np.ndarray, signals: np.ndarray) -> np.ndarray:
        return self.hazards.allows(settings, signals) & self.limits.allows(settings, signals)

    @property
    def refuge(self) -> Positions:
        return self.limits.refuge(self._model.signals.smoothed)

    def expect_a_new_level(self) -> None:
        self._usual.forget_level()

    def check_limits(self, signals: np.ndarray) -> Retreat | None:
        self.limits.check(signals)
        if not self.limits.breached:
            if self.state is State.RECOVERING and self._trouble == "limit":
                self._enter(State.NORMAL)
            return None
        if self.state is State.SEEKING or (self.state is State.RECOVERING and self._trouble == "limit"):
            return None
        self._pressure += 1
        if self._is_change_to_blame and self._had_room and self._positions != self.refuge:
            self.hazards.add(self._positions, self._before, "limit")
        return self._retreat("limit", self.refuge)

    def record(
        self, positions: Positions, reward: float, following: np.ndarray, scale: float, settle_steps: float
    ) -> Retreat | None:
        """Judge a step's feedback. A collapse within `settle_steps` of a change is taken for the cost of changing."""
        if positions != self._positions:
            self._positions, self._held, self._before = positions, 0, self._sound
            self._had_room = self.limits.is_room(self._margin)
        self._held += 1
        self._steps_in_state += 1
        is_missing = not (math.isfinite(reward) and np.isfinite(following).all())
        # Right after a change, a jump in a lesser signal may be the outage itself.
        loads = self._model.loads if self._held > self._model.lag + 1 else self._model.loads[:1]
        if not is_missing and self._model.signals.seen_with(following)[1][loads].any():
            self._usual.forget_level()
        shortfall = -math.inf if is_missing or self._held <= settle_steps else self._usual.shortfall(reward, scale)

        self._feel_pressure(following)
        if retreat := self.check_limits(following):
            return retreat
        match self.state:
            case State.NORMAL:
                return self._while_normal(reward, is_missing, shortfall, settle_steps)
            case State.SUSPICIOUS:
                return self._while_suspicious(reward, is_missing, shortfall)
            case State.RECOVERING:
                return self._while_recovering(reward, is_missing, shortfall)
            case State.SEEKING:
                return self._while_seeking(is_missing)
            case State.BLIND if not is_missing:
                self._enter(State.NORMAL)
        return None

    @property
    def is_in_outage(self) -> bool:
        """Whether the latest reward may show an outage, and not the ordinary worth of its setting."""
        return self.state in (State.SUSPICIOUS, State.RECOVERING) and self._trouble != "limit"

    def _while_normal(self, reward: float, is_missing: bool, shortfall: float, settle_steps: float) -> Retreat | None:
        is_default = self._positions == self._model.grid.defaults
        if is_missing or (shortfall > 0 and self._is_change_to_blame and not is_default):
            self._trouble, self._doubt = "no feedback" if is_missing else "worse", max(shortfall, 0)
            self._enter(State.SUSPICIOUS)
            return None
        self._usual.count(is_missing=False)
        if self._held > settle_steps:
            self._usual.add(reward)
        if self._held > max(self._model.lag, settle_steps) and not self.limits.breached:
            self._sound = self._positions
        if self._held % PROVEN_STEPS == 0:
            self.hazards.pardon(self._positions)
        return None

    def _while_suspicious(self, reward: float, is_missing: bool, shortfall: float) -> Retreat | None:
        if is_missing:
            self._trouble = "no feedback"
            if self._steps_in_state < self._usual.longest_gap:
                return None
            return self._fail(self._before if self._is_change_to_blame else self.refuge)
        self._doubt += shortfall
        if self._doubt <= 0 or not self._is_change_to_blame:
            self._usual.count(is_missing=self._trouble == "no feedback")
            self._enter(State.NORMAL)
        elif shortfall > 0 and (self._doubt > CONVICTION * self._usual.noise or self._steps_in_state >= LONGEST_DOUBT):
            self._trouble = "worse"
            return self._fail(self._before, reward - self._usual.level)
        return None

    def _while_recovering(self, reward: float, is_missing: bool, shortfall: float) -> Retreat | None:
        is_overdue = self._steps_in_state > (PATIENCE if is_missing else RECOVERY_STEPS) + self._model.lag
        if self._trouble == "limit":
            if self._pressure > PATIENCE + self._model.lag / 2:
                self.limits.seeker.return_to(self._positions)
                self._enter(State.SEEKING)
        elif is_missing and is_overdue:
            return self._go_blind()
        elif not is_missing and (shortfall <= 0 or is_overdue):
            if is_overdue:  # going back did not help, so this is the service's new level
                self._usual.forget_level()
            self._enter(State.NORMAL)
        return None

    def _while_seeking(self, is_missing: bool) -> Retreat | None:
        if is_missing and self._is_change_to_blame:
            self._trouble = "no feedback"
            self.limits.breached = None
            return self._fail(self._before)
        if not is_missing:
            self._sound = self._positions
        if self.limits.breached:
            self._steps_in_state = 0
        elif self._steps_in_state > CLEAR_STEPS + self._model.lag:
            self._enter(State.NORMAL)
        return None

    def _feel_pressure(self, following: np.ndarray) -> None:
        """A queue that is draining needs time, and no search."""
        before, self._margin = self._margin, self.limits.margin(following)
        is_stuck = self._margin < 0 and not self._margin > 0.98 * before
        self._pressure = 0.99 * self._pressure + is_stuck

    @property
    def _is_change_to_blame(self) -> bool:
        return self._positions != self._before and self._held <= BLAME_STEPS + self._model.lag

    def _fail(self, sound: Positions, difference: float = 0.0) -> Retreat | None:
        if not self.hazards.allows(np.array([sound]), self._model.signals.smoothed)[0]:
            sound = self.refuge
        if sound == self._positions:
            return self._go_blind()
        self.hazards.add(self._positions, sound, self._trouble)
        return self._retreat(self._trouble, sound, difference)

    def _retreat(self, trouble: Trouble, to: Positions, difference: float = 0.0) -> Retreat:
        self._trouble, self._sound = trouble, to
        self._enter(State.RECOVERING)
        return Retreat(trouble, to, difference)

    def _go_blind(self) -> Retreat | None:
        self._enter(State.BLIND)
        self._sound = self.refuge
        return None if self._positions == self._sound else Retreat("no feedback", self._sound)

    def _enter(self, state: State) -> None:
        self.state, self._steps_in_state = state, 0

    def state_dict(self) -> dict[str, Any]:
        return {"hazards": self.hazards.state_dict(), "limits": self.limits.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.hazards.load_state_dict(state["hazards"])
        self.limits.load_state_dict(state["limits"])
