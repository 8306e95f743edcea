"""Proximal policy optimisation, with masks and generalised advantage estimation."""

from typing import Any, NamedTuple

import numpy as np
import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor

from allot.agents.agent import GradientAgent, GradientSettings
from allot.agents.experience import pick
from allot.agents.losses import chosen, clipped_surrogate, entropy, log_softmax, weighted_mean
from allot.agents.returns import generalised_advantages
from allot.agents.sampling import sample_actions
from allot.agents.schedule import Schedule
from allot.networks.layers import RunningMoments
from allot.networks.network import Scorer
from allot.settings import Share


class PPOSettings(GradientSettings):
    epochs: PositiveInt
    batch: PositiveInt
    gae_lambda: Share
    clip: PositiveFloat
    entropy: Schedule
    value_weight: NonNegativeFloat


class Targets(NamedTuple):
    """All of one shape: an entry for each step."""

    action: Tensor
    log_probability: Tensor  # when acting
    advantage: Tensor
    value: Tensor
    weight: Tensor  # 0 for a closing step


class PPO(GradientAgent):
    Settings = PPOSettings
    settings: PPOSettings

    def __init__(self, settings: PPOSettings, network: Scorer, seed: int) -> None:
        super().__init__(settings, network, seed)
        # The network gives values in units of these moments, so no setting depends on the size of the rewards.
        self.returns = RunningMoments((), memory=100).to(network.device)

    def parts(self) -> dict[str, Any]:
        return super().parts() | {"returns": self.returns}

    def choose(self, scores: np.ndarray, mask: np.ndarray, progress: float) -> np.ndarray:
        return sample_actions(scores, mask, 1.0, 0.0, self.rng.random((len(mask), 2)))

    def update(self, progress: float) -> dict[str, float]:
        cells = self.last_rollout()
        targets = self.targets(cells)
        # A GRU learns along whole rollouts of a lane. Without one, every step is a sequence of its own.
        length = self.settings.rollout if self.network.memory_width else 1
        steps = np.arange(cells.size).reshape(length, -1)
        batches = min(max(round(cells.size / self.settings.batch), 1), steps.shape[1])
        for _ in range(self.settings.epochs):
            for sequences in np.array_split(self.rng.permutation(steps.shape[1]), batches):
                batch = steps.take(sequences, axis=1)
                indices = self.tensor(batch.ravel())
                batch_targets = Targets(*(field.index_select(0, indices) for field in targets))
                loss, terms = self.loss(cells.take(batch), batch_targets, progress)
                norm = self.optimiser.descend(loss, self.learning_rate(progress))
        return {name: term.item() for name, term in terms.items()} | {"gradient_norm": norm}

    @torch.no_grad()
    def targets(self, cells: np.ndarray) -> Targets:
        experience, settings = self.experience, self.settings
        awaiting = experience.cells(np.array([[experience.time]]), np.arange(settings.envs))
        values = torch.stack([output.value for output in (*self.outputs, self.network(*self.inputs(awaiting)))])
        values = values * self.returns.deviation() + self.returns.mean
        reward, terminated, closing = (
            pick(array, cells) for array in (experience.reward, experience.terminated, experience.closing)
        )
        advantage = generalised_advantages(
            reward, values.cpu().numpy(), terminated, closing, settings.discount, settings.gae_lambda
        )
        advantages, real = self.tensor(advantage.ravel()), self.tensor(~closing.ravel())
        returns = advantages + values[:-1].ravel()
        if real.sum() > 1:  # a lone advantage has nothing to be compared with
            self.returns.observe(returns[real])
            deviation, mean = torch.std_mean(advantages[real])
            advantages = (advantages - mean) / (deviation + 1e-8)
        action = self.tensor(pick(experience.action, cells.ravel()))
        log_policy = log_softmax(torch.cat([output.scores for output in self.outputs]))
        return Targets(action, chosen(log_policy, action), advantages, self.returns(returns), real.float())

    def loss(self, cells: np.ndarray, targets: Targets, progress: float) -> tuple[Tensor, dict[str, Tensor]]:
        settings, weight = self.settings, targets.weight
        output = self.network(*self.inputs(cells))
        log_policy = log_softmax(output.scores)
        log_ratio = chosen(log_policy, targets.action) - targets.log_probability
        policy_loss = clipped_surrogate(log_ratio, targets.advantage, weight, settings.clip)
        value_loss = weighted_mean((output.value - targets.value).square(), weight)
        mean_entropy = weighted_mean(entropy(log_policy), weight)
        loss = policy_loss + settings.value_weight * value_loss - settings.entropy.at(progress) * mean_entropy
        return loss, {"policy_loss": policy_loss, "value_loss": value_loss, "entropy": mean_entropy}
