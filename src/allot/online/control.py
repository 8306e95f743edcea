"""Who moves the knobs: safety, a policy on trial, the learner or the last good policy. It has no threads or clock."""

import math
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from allot.agents.sampling import sample_actions
from allot.envs.knobs import HOLD, slot_between, turn
from allot.networks.policy import Policy
from allot.online.declarations import Action, LearnerName, Panel, TunerSettings, Verdict
from allot.online.feedback import SignalGlitches, tolerated_loss
from allot.online.limits import Limits
from allot.online.safety import Retreat, Safety, State
from allot.online.trial import Trial
from allot.surrogate.climber import Climber
from allot.surrogate.grid import Positions, steps_towards
from allot.surrogate.model import RewardModel

TRIAL_SETTLE_STEPS = 2  # unless declared
QUIET_STEPS = 100  # before the model's first trial; the wait doubles after each
CLEAR_GAIN = 5  # standard errors of a whole trial; a smaller gain would end in "no evidence"


class Phase(Enum):
    """Of a policy's turn."""

    WALKING = auto()  # to where it left the knobs
    SETTLING = auto()
    ACTING = auto()


@dataclass
class Arm:
    policy: Policy | Climber | None  # None is the user's own setting
    positions: Positions  # where it last had the knobs


class View(NamedTuple):
    """What one decision goes by."""

    signals: np.ndarray
    smoothed: np.ndarray
    mask: np.ndarray  # the user's


class Control:
    def __init__(self, panel: Panel, settings: TunerSettings, learner: LearnerName) -> None:
        self.panel, self.settings, self.learner = panel, settings, learner
        self.rng = np.random.default_rng([settings.seed, 2])
        self.model = RewardModel(panel.grid, len(panel.signals), settings.settle_steps or 0)  # safety needs it too
        self.climber = Climber(self.model, settings.change_cost)
        self.safety = Safety(self.model, Limits(panel, settings))
        self._glitches = SignalGlitches(self.model)
        self.positions = panel.defaults
        self.good = Arm(None, panel.defaults)
        self.new: Arm | None = None
        self.waiting: Policy | None = None  # the DQN's latest policy, to be tried next
        self.trial = Trial()
        self.challenges, self.next_challenge = 0, QUIET_STEPS  # of the model
        self._phase, self._unsettled, self._block = Phase.ACTING, 0, 0
        self._applied = panel.defaults  # by the latest action; a rollback since then makes `positions` differ
        self._must_restore = False
        self._mask = np.ones(panel.spec.slots, np.bool_)  # the user's latest
        self._changed_at = -math.inf
        self._last_to_act = self.good

    def act(self, signals: np.ndarray, mask: np.ndarray, epsilon: float | None, now: float) -> Action:
        """With `epsilon` None the last good policy acts, with no exploring or trial."""
        view = View(signals, self.model.signals.seen_with(self._glitches.without(signals))[0], mask)
        self._mask = mask
        if self.settings.shadow:
            return self._advise(view, is_learning=epsilon is not None)
        if self._must_restore:
            self._must_restore, self._changed_at = False, now
            return self._action("restore", None, self.positions)
        may_move = self.safety.state is State.NORMAL or (self.safety.state is State.SEEKING and epsilon is not None)
        if not may_move or not np.isfinite(signals).all():
            return self._action("hold", None, self.positions)

        is_too_soon = now - self._changed_at < self.settings.min_seconds_between_changes
        is_on_trial = self.new is not None and epsilon is not None
        arm = self.new if self.new and is_on_trial and self.trial.is_new_policys_turn else self.good
        if (slot := self._lead(view, epsilon)) is not None:
            return self._move(HOLD if is_too_soon else slot, now, is_learning=True)
        if self._phase is not Phase.WALKING:
            self._last_to_act = arm
        elif (slot := self._walk(arm, view)) is not None:
            if is_too_soon and is_on_trial:  # waiting is not the trial's time
                self.trial.steps -= 1
            return self._move(HOLD if is_too_soon else slot, now, is_learning=epsilon is not None)

        slot, is_evidence = self._choose(arm, view, epsilon or 0.0), is_on_trial and self._has_settled()
        action = self._move(HOLD if is_too_soon else slot, now, epsilon is not None, is_evidence)
        if arm.policy is not None:
            arm.positions = self.positions
        return action

    def _lead(self, view: View, epsilon: float | None) -> int | None:
        """The move of a search, if one has the knobs: for the least breach, or the model's for reward."""
        if epsilon is None:
            return None
        if self.safety.state is State.SEEKING:
            seeker = self.safety.limits.seeker
            if not seeker.probe and self.learner == "model":
                seeker.best = self.climber.best
            seeker.goal(self.positions, view.smoothed, lambda settings: self._open(settings, view))
            # Once the breach is as small as it gets, the reward decides among the settings that breach no more.
            if seeker.best != self.climber.best:
                self.climber.return_to(seeker.best)
            if seeker.probe or self.learner == "dqn":
                return self._pursue(seeker, view)
        return self._pursue(self.climber, view) if self._update_goal(view) else None

    def _update_goal(self, view: View) -> bool:
        """Let the model's search decide where to go, and say whether it has the knobs."""
        if self.learner == "dqn" or self.new:
            return False
        self.climber.goal(self.positions, view.smoothed, lambda settings: self._allowed(settings, view))
        if self.good.policy:
            self.good.positions = self.climber.best
        return True

    def _pursue(self, climber: Climber, view: View) -> int:
        goal = climber.probe or climber.best
        slot = self._towards(goal, view)
        if slot == HOLD and goal != self.positions:
            climber.return_to(self.positions)
        return slot

    def _walk(self, arm: Arm, view: View) -> int | None:
        """The next move to where the arm left the knobs, or None on arrival."""
        slot = self._towards(arm.positions, view)
        # In a trial a vetoed walk is not over: nothing may be measured at the other policy's knobs.
        if slot != HOLD or (self.new and self._is_vetoed(np.array([arm.positions]), view)[0]):
            return slot
        self._phase, self._unsettled = Phase.SETTLING, self._settle_steps
        return None

    def _has_settled(self) -> bool:
        if self._phase is Phase.SETTLING and self._unsettled == 0:
            self._phase = Phase.ACTING
        self._unsettled = max(self._unsettled - 1, 0)
        return self._phase is Phase.ACTING

    @property
    def _settle_steps(self) -> int:
        declared = self.settings.settle_steps
        lag = self.model.lag if self.learner == "model" else 0
        return max(TRIAL_SETTLE_STEPS if declared is None else declared, lag)

    def _choose(self, arm: Arm, view: View, epsilon: float) -> int:
        """Both policies of a trial explore alike, so that neither is judged for it."""
        if not (self.learner == "dqn" and self.rng.random() < epsilon):
            return self._follow(arm.policy, view)
        mask = self._legal_moves(view)[None]
        return int(sample_actions(np.zeros(mask.shape, np.float32), mask, 0.0, 1.0, self.rng.random((1, 2)))[0])

    def _follow(self, policy: Policy | Climber | None, view: View) -> int:
        if isinstance(policy, Policy):
            observation = self.panel.observation(view.signals, self.positions)
            observation.mask[0] = self._legal_moves(view)
            return int(policy.act(observation)[0])
        return self._towards(self._best_setting(view) if policy else self.safety.refuge, view)

    def _best_setting(self, view: View) -> Positions:
        climber = self.climber
        climber.best = climber.choice(climber.best, view.smoothed, lambda settings: self._allowed(settings, view))
        return climber.best

    def _advise(self, view: View, is_learning: bool) -> Action:
        """In shadow mode. The DQN learns from a move by others as if it were its own."""
        if self.safety.limits.breached:
            advice = self.safety.refuge
        elif not np.isfinite(view.signals).all():
            advice = self.positions
        elif self.learner == "model":
            advice = self._best_setting(view)
        else:
            policy = self.good.policy or self.waiting or (self.new and self.new.policy)
            advice = _after(self.positions, self._follow(policy, view) if policy else HOLD)
        before, slot = self.positions, HOLD
        if self.positions in steps_towards(self.positions, self._applied):
            before, slot = self._applied, slot_between(self._applied, self.positions)
        return self._action("hold", slot if is_learning else None, before, advice)

    def _legal_moves(self, view: View) -> np.ndarray:
        """A flag for each slot. From a setting that is itself unsafe, every way out is open."""
        settings = np.array([_after(self.positions, slot) for slot in range(len(view.mask))])
        mask = view.mask & ((settings >= 0) & (settings < self.panel.grid.sizes)).all(1)
        is_safe = self.safety.allows(settings, view.smoothed)
        if is_safe[HOLD]:
            mask &= is_safe
        mask[HOLD] = True
        return mask

    def _is_vetoed(self, settings: np.ndarray, view: View) -> np.ndarray:
        may_lower, may_raise = view.mask[1::2], view.mask[2::2]
        return (((settings < self.positions) & ~may_lower) | ((settings > self.positions) & ~may_raise)).any(1)

    def _open(self, settings: np.ndarray, view: View) -> np.ndarray:
        return ~self._is_vetoed(settings, view) & self.safety.hazards.allows(settings, view.smoothed)

    def _allowed(self, settings: np.ndarray, view: View) -> np.ndarray:
        return self._open(settings, view) & self.safety.limits.allows(settings, view.smoothed)

    def _towards(self, goal: Positions, view: View) -> int:
        if goal == self.positions:
            return HOLD
        steps = steps_towards(goal, self.positions)
        is_safe_here, *are_safe = self.safety.hazards.allows(np.array([self.positions, *steps]), view.smoothed)
        slots = (
            slot_between(self.positions, step)
            for step, is_safe in zip(steps, are_safe, strict=True)
            if is_safe or not is_safe_here
        )
        return next((slot for slot in slots if view.mask[slot]), HOLD)

    def _move(self, slot: int, now: float, is_learning: bool, is_evidence: bool = False) -> Action:
        before, self.positions = self.positions, _after(self.positions, slot)
        if slot != HOLD:
            self._changed_at = now
        return self._action(self.panel.spec.actions[slot], slot if is_learning else None, before, None, is_evidence)

    def _action(
        self, name: str, slot: int | None, before: Positions, advice: Positions | None = None, is_evidence: bool = False
    ) -> Action:
        self._applied, values = self.positions, self.panel.values
        knobs, block = values(self.positions), self._block if is_evidence else None
        return Action(name, knobs, values(advice) if advice else dict(knobs), slot, (before, self.positions), block)

    def moved_by_others(self, positions: Positions) -> None:
        """A rollback that is yet to be applied, and a retreat from trouble, go before what others did."""
        if self.safety.state is State.RECOVERING and not self.settings.shadow:
            self._must_restore |= positions != self.positions
        elif not self._must_restore:
            self.positions = positions

    def check_limits(self, signals: np.ndarray, step: int) -> Verdict | None:
        return self._retreat(self.safety.check_limits(signals), step)

    def check_feedback(
        self, positions: Positions, reward: float, following: np.ndarray, scale: float, step: int
    ) -> Verdict | None:
        """Judge a step's safety. Its reward is NaN where it is missing."""
        settle_steps: float = self.settings.settle_steps or 0
        if self.new:  # the last good policy may well earn far less than the new one, which is no collapse
            settle_steps = self._settle_steps if self.trial.is_new_policys_turn else math.inf
        return self._retreat(self.safety.record(positions, reward, following, scale, settle_steps), step)

    def learn(self, signals: np.ndarray, action: Action, reward: float, following: np.ndarray) -> None:
        margin = self.safety.limits.margin(following)
        signals, following = self._glitches.without(signals), self._glitches.after_step(following)
        self.model.observe(signals, action.positions[1], reward, following, is_sound=not self.safety.is_in_outage)
        self.safety.limits.observe(signals, action.positions[1], margin, following)
        if self.safety.state is State.NORMAL and not self.settings.shadow:  # thinking now keeps `act` quick
            self._update_goal(View(following, self.model.signals.smoothed, self._mask))

    def _retreat(self, retreat: Retreat | None, step: int) -> Verdict | None:
        if retreat is None or self.settings.shadow:
            return None
        is_new_to_blame = self._last_to_act is self.new
        if retreat.reason == "limit" and not is_new_to_blame:  # the policy in charge must earn its place again
            if isinstance(self.good.policy, Policy):
                self.waiting = self.waiting or self.good.policy
            self.good.policy = None
        if retreat.reason == "limit" or (self.good.policy and not is_new_to_blame):
            self.good.positions = retreat.to
        self._restore(self.good.positions if is_new_to_blame else retreat.to)
        if retreat.reason == "limit":
            return Verdict("limit", step, signal=self.safety.limits.breached)
        return Verdict(retreat.reason, step, retreat.difference)

    def judge(self, action: Action, reward: float, scale: float, step: int) -> Verdict | None:
        """Count a step towards the trial, end that if the evidence is in, or begin the next."""
        if self.new is None:
            return self._challenge(scale, step) if self.safety.state is State.NORMAL else None
        self.trial.steps += 1
        was_new = self.trial.is_new_policys_turn
        is_evidence = action.block == self._block and math.isfinite(reward)
        if is_evidence and self.trial.count(reward, self.settings, self.rng):
            self._block += 1
            if was_new != self.trial.is_new_policys_turn:
                self.hand_over()
        verdict = self.trial.verdict(self.settings, scale, step)
        if verdict and verdict.is_promotion:
            self.good, self.new = self.new, None
            self.safety.expect_a_new_level()  # the way back from the old policy's knobs is no collapse
            self.hand_over()
        elif verdict:
            if verdict.reason == "worse" and self.learner == "model":  # the model was wrong
                self.model.doubt()
            self.safety.expect_a_new_level()
            self._restore(self.good.positions)
        return verdict

    def _challenge(self, scale: float, step: int) -> Verdict | None:
        if self.waiting:
            arm, self.waiting = Arm(self.waiting, self.positions), None
            return self._begin_trial(arm, step)
        climber, model = self.climber, self.model
        is_ready = self.learner == "model" and climber.is_settled and model.is_fitted
        if not is_ready or self.good.policy or model.steps < self.next_challenge:
            return None
        self.next_challenge = model.steps + QUIET_STEPS // 4
        signals, arm = model.signals.smoothed, Arm(climber, climber.best)
        gain, interval = model.gain(climber.best, signals)
        planned = self.settings.trial_episodes * self.settings.episode_steps
        if interval[0] <= 0:
            return None
        defaults = np.array([self.panel.defaults])
        expected = float(model.predict(defaults, signals)[0]) + gain
        is_safe = self.safety.hazards.allows(defaults, signals)[0] and self.safety.refuge == self.panel.defaults
        if not is_safe or gain > tolerated_loss(expected, scale):
            self.good = arm  # a trial would put the service back into an outage
            return Verdict("better", step, gain, interval)
        if gain < CLEAR_GAIN * 2 * model.noise / math.sqrt(planned):
            return None
        self.challenges += 1
        self.next_challenge = model.steps + planned * 2**self.challenges
        self.good.positions = self.panel.defaults
        return self._begin_trial(arm, step)

    def _begin_trial(self, arm: Arm, step: int) -> Verdict | None:
        if not self.settings.rollback:
            self.good = arm
            return Verdict("untested", step)
        self.new, self.trial = arm, Trial(steps=1, new_goes_first=bool(self.rng.integers(2)))
        self._block += 1
        self.hand_over()
        return None

    def hand_over(self) -> None:
        self._phase = Phase.WALKING

    def _restore(self, positions: Positions) -> None:
        """End any trial, and put the knobs straight back."""
        self._must_restore |= self.positions != positions
        self.new, self.positions, self._phase = None, positions, Phase.ACTING
        self._block += 1
        self.climber.return_to(positions)


def _after(positions: Positions, slot: int) -> Positions:
    turned = np.array(positions)
    turn(turned, slot)
    return tuple(turned.tolist())
