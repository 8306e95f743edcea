"""Deep Q-learning: masked, dueling, double and n-step, with optional soft (Munchausen) targets."""

import copy
from typing import Any, Self

import numpy as np
import torch
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator
from torch import Tensor

from allot.agents.agent import Agent, AgentSettings
from allot.agents.experience import pick
from allot.agents.losses import chosen, entropy, munchausen_bonus, next_value, soft_maximum, td_loss
from allot.agents.optimiser import flatten
from allot.agents.returns import n_step_returns
from allot.agents.schedule import Schedule
from allot.errors import UserError
from allot.networks.network import Network, Output
from allot.networks.packing import MASKED
from allot.settings import Share

SEQUENCE, BURN_IN = 8, 4  # with a GRU, unless set


class DQNSettings(AgentSettings):
    replay: PositiveInt
    batch: PositiveInt
    updates: PositiveInt
    learn_from: NonNegativeInt
    n_step: int = Field(ge=1, le=1000)
    double: bool
    target_rate: float = Field(gt=0, le=1)
    epsilon: Schedule
    temperature: Schedule
    munchausen: float = Field(ge=0, lt=1)
    reward_scale: PositiveFloat
    sequence: PositiveInt | None
    burn_in: NonNegativeInt | None
    xscale: float = 1.0
    xonline: bool = False
    xbase: str = "soft"

    @model_validator(mode="after")
    def _epsilon_is_a_chance(self) -> Self:
        if max(self.epsilon.start, self.epsilon.end) > 1:
            raise ValueError("epsilon is a probability, from 0 to 1")
        return self


class DQN(Agent):
    Settings = DQNSettings
    settings: DQNSettings

    def __init__(self, settings: DQNSettings, network: Network, seed: int) -> None:
        self.sequence, self.burn_in = 1, 0
        if network.memory_width:
            self.sequence = settings.sequence or SEQUENCE
            self.burn_in = BURN_IN if settings.burn_in is None else settings.burn_in
        elif settings.sequence is not None or settings.burn_in is not None:
            raise UserError("agent.sequence and agent.burn_in apply only with a GRU. Add network.gru=64, or drop them.")
        super().__init__(settings, network, seed)
        self.target = copy.deepcopy(network).requires_grad_(False)
        self.target.normaliser = network.normaliser
        self._target_weights = flatten(self.target)

    def steps_kept(self) -> int:
        settings = self.settings
        least = max(self.burn_in + self.sequence + settings.n_step, settings.rollout)
        if settings.replay < least * settings.envs:
            raise UserError(
                f"agent.replay must be at least {least * settings.envs:,}: {least} steps of each of agent.envs."
            )
        return settings.replay // settings.envs + 1

    def parts(self) -> dict[str, Any]:
        return super().parts() | {"target": self.target}

    def exploration(self, progress: float) -> tuple[float, float]:
        return self.settings.temperature.at(progress) / self.settings.xscale, self.settings.epsilon.at(progress)

    def update(self, progress: float) -> dict[str, float]:
        settings, time = self.settings, self.experience.time
        if time * settings.envs < settings.learn_from or time < self.sequence + settings.n_step:
            return {}
        temperature = settings.temperature.at(progress)
        for _ in range(settings.updates):
            loss, q = self.loss(*self.sample(), temperature)
            norm = self.optimiser.descend(loss, self.learning_rate(progress))
            self._target_weights.lerp_(self.optimiser.weights, settings.target_rate)
        figures = {"td_loss": loss.item(), "best_q": q.amax(1).clamp(min=-1e6).median().item(), "gradient_norm": norm}
        if temperature:
            figures["entropy"] = entropy((q / temperature).log_softmax(1)).mean().item()
        return figures | {"epsilon": settings.epsilon.at(progress), "temperature": temperature}

    def sample(self) -> tuple[np.ndarray, np.ndarray]:
        """The first times and the lanes of sequences whose n-step returns are complete."""
        experience, count = self.experience, max(self.settings.batch // self.sequence, 1)
        earliest = experience.oldest + self.burn_in if experience.oldest else 0
        latest = experience.time - self.settings.n_step - self.sequence + 1
        return np.divmod(
            self.rng.integers(earliest * experience.lanes, (latest + 1) * experience.lanes, count), experience.lanes
        )

    def loss(self, starts: np.ndarray, lanes: np.ndarray, temperature: float) -> tuple[Tensor, Tensor]:
        """The loss on the sequences, and their Q-values."""
        experience, settings = self.experience, self.settings
        times = starts + np.arange(self.sequence)[:, None]  # [L, B]
        cells = experience.cells(times, lanes).ravel()
        returns, weights, steps = n_step_returns(
            experience.reward, experience.terminated, experience.closing,
            times.ravel(), np.tile(lanes, self.sequence), settings.n_step, settings.discount,
        )  # fmt: skip
        look = self.along_sequences if self.network.memory_width else self.at_single_steps
        q, target_q, next_q, next_choosing_q = look(starts, lanes, steps, temperature)
        action = self.tensor(pick(experience.action, cells))
        with torch.no_grad():
            next_mask = self.tensor(
                pick(experience.mask, experience.cells(times + steps.reshape(times.shape), lanes).ravel())
            )
            ahead = next_value(next_q, next_choosing_q, next_mask, temperature)
            target = self.tensor(returns) * settings.reward_scale + self.tensor(weights) * ahead
            if settings.munchausen:
                target += munchausen_bonus(target_q, action, temperature, settings.munchausen)
        real = self.tensor(steps > 0)
        return td_loss(chosen(q, action).where(real, target), target, real.float()), q.detach()

    def at_single_steps(self, starts: np.ndarray, lanes: np.ndarray, steps: np.ndarray, temperature: float) -> Any:
        now, ahead = self.experience.cells(starts[None], lanes), self.experience.cells((starts + steps)[None], lanes)
        q = self.q_values(self.replay(self.network, now), temperature)
        with torch.no_grad():
            next_q = self.q_values(self.replay(self.target, ahead), temperature)
            choosing_q = (
                self.q_values(self.replay(self.network, ahead), temperature) if self.settings.double else next_q
            )
            target_q = q.detach()
            if self.settings.munchausen and not self.settings.xonline:
                target_q = self.q_values(self.replay(self.target, now), temperature)
        return q, target_q, next_q, choosing_q

    def along_sequences(self, starts: np.ndarray, lanes: np.ndarray, steps: np.ndarray, temperature: float) -> Any:
        raise NotImplementedError

    def q_values(self, output: Output, temperature: float) -> Tensor:
        scores = output.scores * self.settings.xscale
        if self.settings.xbase == "soft":
            base = soft_maximum(scores, temperature)
        elif self.settings.xbase == "mean":
            legal = output.scores > MASKED
            base = (scores * legal).sum(1) / legal.sum(1).clamp(min=1)
        else:
            base = 0
        return scores + (output.value - base).unsqueeze(1)
