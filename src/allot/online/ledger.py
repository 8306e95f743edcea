"""The tuner's counts and episodes. Its memory is bounded, however long the service runs."""

import math
from collections import Counter, deque
from typing import Any

from allot.online.declarations import Episode, LearnerName, TunerSettings

SCALE_STEPS = 1000  # about how many recent rewards make the measured scale


class Ledger:
    def __init__(self, settings: TunerSettings, learner: LearnerName) -> None:
        self.settings, self._learner = settings, learner
        self.episodes: deque[Episode] = deque(maxlen=settings.history)
        self.counts: Counter[str] = Counter(steps=0, episodes=0, promotions=0, rollbacks=0)
        self._episode_total = self._mean_square = 0.0

    @property
    def epsilon(self) -> float:
        settings = self.settings
        if self._learner == "model":  # it takes no random action
            return 0.0
        decayed = settings.epsilon * settings.epsilon_decay ** self.counts["episodes"]
        return max(decayed, min(settings.epsilon_end, settings.epsilon))

    @property
    def reward_scale(self) -> float:
        """The root mean square, which stays meaningful for rewards that are negative or hover about zero."""
        return self.settings.reward_scale or math.sqrt(self._mean_square)

    def add(self, reward: float, knobs: dict[str, Any]) -> Episode | None:
        """Count a step, and return the episode that it ends, if any."""
        self.counts["steps"] += 1
        self._episode_total += reward
        self._mean_square += (reward * reward - self._mean_square) / min(self.counts["steps"], SCALE_STEPS)
        if self.counts["steps"] % self.settings.episode_steps:
            return None
        mean, self._episode_total = self._episode_total / self.settings.episode_steps, 0.0
        self.episodes.append(Episode(self.counts["episodes"] + 1, mean, self.epsilon, dict(knobs)))
        self.counts["episodes"] += 1
        return self.episodes[-1]

    def state_dict(self) -> dict[str, Any]:
        return {
            "counts": dict(self.counts),
            "episodes": list(map(tuple, self.episodes)),
            "sums": (self._episode_total, self._mean_square),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.counts = Counter(state["counts"])
        self.episodes.extend(Episode(*episode) for episode in state["episodes"])
        self._episode_total, self._mean_square = state["sums"]
