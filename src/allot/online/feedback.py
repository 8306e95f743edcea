"""What feedback is like while all is well, so that an outage can be told from noise."""

import math

import numpy as np

from allot.surrogate.model import RewardModel

COLLAPSE_DEVIATIONS = 2.5  # a smaller fall in one step's reward is taken for noise
FALSE_ALARM = 0.0001  # the chance that readings which go missing at random look like an outage
LEVEL_STEPS = 8
LONGEST_GAP = 8  # steps
SILENCE = 3  # times the usual number of actions between records
GLITCH = 10  # times the largest reading so far; a lone one beyond that is not believed
FEWEST_REWARDS = 4  # before one can be called a glitch
FADING = 0.999  # in a step, of the largest reward so far


def tolerated_loss(level: float, scale: float) -> float:
    """A larger one is a collapse: half of a gain is lost, or a cost has doubled. `scale` serves for levels near 0."""
    return max(level / 2, scale / 3) if level > scale / 3 else max(-level, scale)


class Usual:
    """Running means of the reward, and of the share of steps without feedback."""

    def __init__(self, model: RewardModel) -> None:
        self._model = model
        self.level = self.missing = 0.0
        self._rewards = self._steps = 0

    def add(self, reward: float) -> None:
        self._rewards += 1
        self.level += (reward - self.level) / min(self._rewards, LEVEL_STEPS)

    def forget_level(self) -> None:
        self._rewards = 0

    def count(self, is_missing: bool) -> None:
        self._steps += 1
        self.missing += (is_missing - self.missing) / min(self._steps + 20, 500)

    def shortfall(self, reward: float, scale: float) -> float:
        """How far a reward has fallen past what counts as a collapse."""
        if self._rewards < LEVEL_STEPS / 2:
            return -math.inf
        return self.level - reward - max(tolerated_loss(self.level, scale), COLLAPSE_DEVIATIONS * self.noise)

    @property
    def noise(self) -> float:
        """The model's measure, enlarged for noise that lingers, and while few steps have shown it."""
        model = self._model
        return 1.3 * model.noise * (1 + 5 / model.noise_steps) if model.noise_steps else math.inf

    @property
    def longest_gap(self) -> int:
        """The most steps in a row that feedback may well be missing by chance."""
        return min(max(int(math.log(FALSE_ALARM) / math.log(self.missing + FALSE_ALARM)), 1), LONGEST_GAP)


class RewardGlitches:
    """One absurd reward would inflate the scale for thousands of steps, and no collapse would show against that."""

    def __init__(self) -> None:
        self._largest, self._rewards, self._was_glitch = 0.0, 0, False

    def spot(self, reward: float) -> bool:
        """Whether a reward dwarfs those before it. The second in a row is believed, and so are those that recur."""
        if math.isnan(reward):
            return False
        bar = GLITCH * self._largest
        is_glitch = abs(reward) > bar > 0 and self._rewards >= FEWEST_REWARDS and not self._was_glitch
        self._largest = bar if is_glitch else max(FADING * self._largest, abs(reward))
        self._rewards, self._was_glitch = self._rewards + 1, is_glitch
        return is_glitch


class SignalGlitches:
    """Beside one absurd reading, all true loads would look alike to the model. The latest value stands in for it."""

    def __init__(self, model: RewardModel) -> None:
        self._model = model
        self._glitched = np.zeros(len(model.signals.latest), np.bool_)  # in the latest step

    def without(self, signals: np.ndarray) -> np.ndarray:
        return np.where(self._are_absurd(signals), self._model.signals.latest, signals)

    def after_step(self, following: np.ndarray) -> np.ndarray:
        """The same, but the second absurd reading in a row is believed."""
        self._glitched = self._are_absurd(following) & ~self._glitched
        return np.where(self._glitched, self._model.signals.latest, following)

    def _are_absurd(self, signals: np.ndarray) -> np.ndarray:
        largest = np.maximum(np.abs(self._model.rows.signals).max(0, initial=0), np.abs(self._model.signals.latest))
        return (np.abs(signals) > GLITCH * largest) & (largest > 0) & np.isfinite(signals)


class Silence:
    """The actions since the last record. A service in an outage may skip `record_step` altogether."""

    def __init__(self) -> None:
        self._length, self._usual, self._count = 0, 1.0, 0

    def lengthen(self) -> bool:
        """Count an action, and say whether the silence is now too long."""
        self._length += 1
        return self._length > SILENCE * self._usual

    def end(self) -> None:
        self._count += 1
        self._usual += (max(self._length, 1) - self._usual) / min(self._count, 200)
        self._length = 0
