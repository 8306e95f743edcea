"""What search draws its moves from: a policy, or a rule with chance added."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

import numpy as np

from allot.envs.kernels import ILLEGAL
from allot.envs.simulated import SimulatedEpisodes
from allot.networks.policy import Policy


class Guide(ABC):
    """Each kind has the temperature and the pull that did best on validation instances of scheduling."""

    temperature: float  # in units of the usual lead of its first choice over its second
    pull: float  # added to the logit of a move that the earlier plan makes at the same step
    remembers = False  # whether it must see every step of an episode

    @abstractmethod
    def options(self, envs: SimulatedEpisodes) -> tuple[np.ndarray, np.ndarray]:
        """Moves [B, K], ILLEGAL where there is none, and their scores."""


class PolicyGuide(Guide):
    temperature, pull = 0.4, 4.0

    def __init__(self, policy: Policy) -> None:
        self.policy, self.remembers = replace(policy), policy.network.memory_width > 0

    def options(self, envs: SimulatedEpisodes) -> tuple[np.ndarray, np.ndarray]:
        envs.look()
        return envs.batch.moves, self.policy.scores(envs.observation, envs.first)


@dataclass
class RuleGuide(Guide):
    """The rule's own move scores 1, and every other that a policy could make scores 0."""

    kind: int
    parameters: tuple[float, ...]
    temperature, pull = 0.25, 5.0

    def options(self, envs: SimulatedEpisodes) -> tuple[np.ndarray, np.ndarray]:
        envs.look()
        own, others = envs.rule_moves(self.kind, np.array(self.parameters, np.float64))[:, None], envs.batch.moves
        moves = np.hstack([own, np.where(others == own, ILLEGAL, others)])
        return moves, (moves == own).astype(np.float32)
