"""A new policy against the last good one, in alternating blocks, so that a change in load falls on both alike."""

import math
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from allot.evaluation.statistics import paired_difference
from allot.online.declarations import TunerSettings, Verdict

FEWEST_PAIRS = 4
# One-sided. Early looks must clear a higher bar (O'Brien and Fleming's shape), so all looks together stay near this.
FALSE_ALARM = 0.01
PATIENCE = 2  # a policy that is ahead, if not clearly, when its time is up gets so many times as long


@dataclass
class Trial:
    """Blocks come in fours, new-old-old-new or the reverse: a trend cancels, and no rhythm of the load fits a coin."""

    steps: int = 0
    new_goes_first: bool = False
    rewards: list[float] = field(default_factory=list)  # of the block under way
    means: list[float] = field(default_factory=list)  # of the blocks of this four
    new: list[float] = field(default_factory=list)  # the means of all blocks, pair by pair
    old: list[float] = field(default_factory=list)

    @property
    def is_new_policys_turn(self) -> bool:
        return self.new_goes_first == (len(self.means) in (0, 3))

    def count(self, reward: float, settings: TunerSettings, rng: np.random.Generator) -> bool:
        """Add a settled step's reward, and say whether it ended a block."""
        self.rewards.append(reward)
        if len(self.rewards) < settings.block_steps:
            return False
        self.means.append(sum(self.rewards) / len(self.rewards))
        self.rewards = []
        if len(self.means) == 4:
            outer, inner = self.means[::3], self.means[1:3]
            self.new += outer if self.new_goes_first else inner
            self.old += inner if self.new_goes_first else outer
            self.means, self.new_goes_first = [], bool(rng.integers(2))
        return True

    def verdict(self, settings: TunerSettings, scale: float, step: int) -> Verdict | None:
        """Look after every four blocks, and when time is up. None means go on."""
        planned = settings.trial_episodes * settings.episode_steps
        if len(self.new) < FEWEST_PAIRS or ((self.means or self.rewards) and self.steps % planned):
            return Verdict("no evidence", step) if self.steps >= PATIENCE * planned else None
        mean, interval = paired_difference(np.array(self.new), np.array(self.old))
        _, bounds = paired_difference(np.array(self.new), np.array(self.old), 1 - 2 * FALSE_ALARM)
        assert bounds is not None
        bar = (bounds[1] - mean) * math.sqrt(max(planned / self.steps, 1))
        evidence = step, mean, interval, len(self.new)
        if mean > max(bar, 1e-9 * scale):
            return Verdict("better", *evidence)
        if -mean > max(bar, settings.threshold * scale):
            return Verdict("worse", *evidence)
        is_ahead = mean > 1e-9 * scale
        return Verdict("no evidence", *evidence) if self.steps >= planned * (PATIENCE if is_ahead else 1) else None

    def state_dict(self) -> dict[str, Any]:
        return asdict(self)
