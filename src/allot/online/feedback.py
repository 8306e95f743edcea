"""What feedback is like while all is well, so that an outage can be told from noise."""

import math

from allot.surrogate.model import RewardModel

COLLAPSE_DEVIATIONS = 2.5  # a smaller fall in one step's reward is taken for noise
FALSE_ALARM = 0.0001  # the chance that readings which go missing at random look like an outage
LEVEL_STEPS = 8
LONGEST_GAP = 8  # steps
SILENCE = 3  # times the usual number of actions between records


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
