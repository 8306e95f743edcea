"""Which policy is in charge, and where the knobs stand. It has no threads and no clock of its own."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from allot.agents.sampling import sample_actions
from allot.envs.knobs import HOLD, slot_of, turn
from allot.networks.policy import Policy
from allot.online.declarations import Action, Panel, Positions, TunerSettings, Verdict
from allot.online.trial import Trial


@dataclass
class Arm:
    policy: Policy | None  # None is the user's own setting
    positions: Positions  # where it last had the knobs


class Control:
    """When the turn passes in a trial, the knobs first walk back to where the other policy left them."""

    def __init__(self, panel: Panel, settings: TunerSettings) -> None:
        self.panel, self.settings = panel, settings
        self.rng = np.random.default_rng([settings.seed, 2])
        self.positions = panel.defaults
        self.good = Arm(None, panel.defaults)
        self.new: Arm | None = None
        self.waiting: Policy | None = None  # the latest policy to be tried
        self.trial = Trial()
        self.breach: str | None = None
        self._block, self._unsettled = 0, 0
        self._walking = self._restored = False
        self._changed_at = -np.inf
        self._last_to_act = self.good

    def act(self, signals: np.ndarray, allowed: np.ndarray, epsilon: float | None, now: float) -> Action:
        """`allowed` is the user's mask. With `epsilon` None the last good policy acts, with no exploring or trial."""
        before, block = self.positions, None
        if self.settings.shadow and self.breach:
            return self._action("hold", None, before, self.panel.defaults, None)
        if self._restored or self.breach or not np.isfinite(signals).all():
            name, self._restored = "restore" if self._restored else "hold", False
            self._changed_at = now if name == "restore" else self._changed_at
            return self._action(name, None, before, before, None)
        observation = self.panel.observation(signals, before)
        mask = observation.mask[0]
        mask[1:] &= allowed[1:]
        if self.settings.shadow:
            policy = self.good.policy or self.waiting or (self.new and self.new.policy)
            return self._action("hold", None, before, self._after(policy.act(observation)[0] if policy else HOLD), None)

        arm = self.new if self.new and epsilon is not None and self.trial.is_new_policys_turn else self.good
        self._last_to_act = self._last_to_act if self._walking else arm
        too_soon = now - self._changed_at < self.settings.min_seconds_between_changes
        slot = self._towards(arm.positions, mask) if self._walking else HOLD
        # In a trial a vetoed walk is not over: nothing may be measured, or remembered, at the other policy's knobs.
        self._walking = slot != HOLD or (self._walking and self.new is not None and before != arm.positions)
        if self._walking:
            self._unsettled = self.settings.settle_steps
            self.trial.steps -= too_soon and epsilon is not None  # waiting is not the trial's time
        else:
            slot = self._choose(arm, observation, epsilon or 0.0)
            block = None if self._unsettled or epsilon is None or not self.new else self._block
            self._unsettled = max(self._unsettled - 1, 0)
        slot = HOLD if too_soon else slot
        self.positions = self._after(slot)
        if slot != HOLD:
            self._changed_at = now
        if not self._walking and arm.policy is not None:
            arm.positions = self.positions
        return self._action(
            self.panel.spec.actions[slot], None if epsilon is None else slot, before, self.positions, block
        )

    def _choose(self, arm: Arm, observation: Any, epsilon: float) -> int:
        """Both policies of a trial explore alike, so that neither is judged for it."""
        if self.rng.random() < epsilon:
            no_scores = np.zeros(observation.mask.shape, np.float32)
            return int(sample_actions(no_scores, observation.mask, 0.0, 1.0, self.rng.random((1, 2)))[0])
        if arm.policy is None:
            return self._towards(self.panel.defaults, observation.mask[0])
        return int(arm.policy.act(observation)[0])

    def _towards(self, goal: Positions, mask: np.ndarray) -> int:
        slots = (
            slot_of(knob, there > here)
            for knob, (here, there) in enumerate(zip(self.positions, goal, strict=True))
            if here != there
        )
        return next((slot for slot in slots if mask[slot]), HOLD)

    def _after(self, slot: int) -> Positions:
        positions = np.array(self.positions)
        turn(positions, slot)
        return tuple(positions.tolist())

    def _action(self, name: str, slot: int | None, before: Positions, advised: Positions, block: int | None) -> Action:
        values = self.panel.values
        return Action(name, values(self.positions), values(advised), slot, (before, self.positions), block)

    def moved_by_others(self, positions: Positions) -> None:
        """A rollback that is yet to be applied, and the defaults past a limit, go before what others did."""
        if self.breach and not self.settings.shadow:
            self._restored |= positions != self.positions
        elif not self._restored:
            self.positions = positions

    def check_limits(self, signals: np.ndarray, step: int) -> Verdict | None:
        """Past a limit the defaults return at once, and stay until the signal is known to be back."""
        breach = None
        for name, limit in self.settings.limits.items():
            value, (least, most) = (
                signals[self.panel.signals.index(name)],
                limit if isinstance(limit, tuple) else (None, limit),
            )
            if (
                (least is not None and value < least)
                or (most is not None and value > most)
                or (name == self.breach and np.isnan(value))
            ):
                breach = name
        is_fresh, self.breach = breach and not self.breach, breach
        if not is_fresh or self.settings.shadow:
            return None
        if self._last_to_act is not self.new or self.new is None:  # the policy in charge must earn its place again
            self.waiting, self.good.policy = self.waiting or self.good.policy, None
        self.good.positions = self.panel.defaults
        self.restore()
        return Verdict("limit", step, signal=breach)

    def record(self, action: Action, reward: float, scale: float, step: int) -> Verdict | None:
        """Count a step towards the trial, end that if the evidence is in, or begin the next."""
        if self.new is None:
            return self._begin_trial(step) if self.waiting and not self.breach else None
        self.trial.steps += 1
        was_new = self.trial.is_new_policys_turn
        if action.block == self._block and self.trial.count(reward, self.settings, self.rng):
            self._block += 1
            if was_new != self.trial.is_new_policys_turn:
                self.hand_over()
        verdict = self.trial.verdict(self.settings, scale, step)
        if verdict and verdict.reason == "better":
            self.good, self.new = self.new, None
            self.hand_over()
        elif verdict:
            self.restore()
        return verdict

    def _begin_trial(self, step: int) -> Verdict | None:
        arm, self.waiting = Arm(self.waiting, self.positions), None
        if not self.settings.rollback:
            self.good = arm
            return Verdict("untested", step)
        self.new, self.trial = arm, Trial(steps=1, new_goes_first=bool(self.rng.integers(2)))
        self._block += 1
        self.hand_over()
        return None

    def hand_over(self) -> None:
        self._walking, self._unsettled = True, self.settings.settle_steps

    def restore(self) -> None:
        """End any trial, and put the knobs straight back where the last good policy had them."""
        self._restored |= self.positions != self.good.positions
        self.new, self.positions, self._walking = None, self.good.positions, False
        self._block += 1
