"""REINFORCE on batches of whole episodes, each compared with other samples of the same instance."""

from typing import Any, Self

import numpy as np
import torch
from pydantic import PositiveInt, model_validator

from allot.agents.agent import GradientAgent, GradientSettings
from allot.agents.experience import pick
from allot.agents.losses import chosen, entropy, log_softmax, weighted_mean
from allot.agents.returns import generalised_advantages, peer_baseline
from allot.agents.sampling import sample_actions
from allot.agents.schedule import Schedule
from allot.envs.interface import Stream
from allot.networks.layers import RunningMoments
from allot.networks.network import Scorer


class ReinforceSettings(GradientSettings):
    samples: PositiveInt
    entropy: Schedule

    @model_validator(mode="after")
    def _whole_groups(self) -> Self:
        if self.envs > self.samples and self.envs % self.samples:
            raise ValueError(f"envs={self.envs} must be a multiple of samples={self.samples}")
        return self


class Reinforce(GradientAgent):
    Settings = ReinforceSettings
    settings: ReinforceSettings

    def __init__(self, settings: ReinforceSettings, network: Scorer, seed: int) -> None:
        super().__init__(settings, network, seed)
        self.returns = RunningMoments((), memory=20)  # the baseline of an episode that has no peers
        self._peers = 1

    def parts(self) -> dict[str, Any]:
        return super().parts() | {"returns": self.returns}

    def choose(self, scores: np.ndarray, mask: np.ndarray, progress: float) -> np.ndarray:
        return sample_actions(scores, mask, 1.0, 0.0, self.rng.random((len(mask), 2)))

    def collect(self, envs: Stream, progress: float) -> int:
        """One episode in each lane, or its first `rollout` steps."""
        samples = min(self.settings.samples, envs.size)
        repeated = envs.start_round(samples)
        self._peers = samples if repeated and samples > 1 else envs.size
        self.experience.time = 0
        return super().collect(envs, progress)

    def rollout_is_over(self, envs: Stream) -> bool:
        return bool(envs.closing.all())

    def update(self, progress: float) -> dict[str, float]:
        cells = self.last_rollout()
        advantage, real = self.advantages(cells), ~pick(self.experience.closing, cells)
        if not self.network.memory_width:  # only a GRU needs its sequences whole
            cells, advantage, real = (array[real][None] for array in (cells, advantage, real))
        log_policy = log_softmax(self.network(*self.inputs(cells)).scores)
        log_probability = chosen(log_policy, self.tensor(pick(self.experience.action, cells.ravel())))
        weights = self.tensor(real.ravel()).float()
        policy_loss = -weighted_mean(log_probability * self.tensor(advantage.ravel()), weights)
        mean_entropy = weighted_mean(entropy(log_policy), weights)
        loss = policy_loss - self.settings.entropy.at(progress) * mean_entropy
        norm = self.optimiser.descend(loss, self.learning_rate(progress))
        return {"policy_loss": policy_loss.item(), "entropy": mean_entropy.item(), "gradient_norm": norm}

    def advantages(self, cells: np.ndarray) -> np.ndarray:
        """Discounted returns less their baseline, scaled to a root mean square of 1. [T, B]"""
        experience = self.experience
        reward, terminated, closing = (
            pick(array, cells) for array in (experience.reward, experience.terminated, experience.closing)
        )
        no_values = np.zeros((len(cells) + 1, cells.shape[1]), np.float32)
        returns = generalised_advantages(reward, no_values, terminated, closing, self.settings.discount, 1.0)
        if self._peers > 1:
            advantage = returns - peer_baseline(returns, reward * ~closing, self._peers)
        else:
            advantage = returns - self.returns.mean.item()
            self.returns.observe(torch.from_numpy(returns[~closing]))
        # The floor keeps rounding errors from being blown up when all samples did the same.
        return advantage / max(np.sqrt(np.square(advantage[~closing]).mean()), 1e-3 * np.abs(returns).max(), 1e-12)
