"""Deep Q-learning: masked, dueling, double and n-step, with optional soft (Munchausen) targets."""

import copy
from typing import Any, Literal

import numpy as np
import torch
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor

from allot.agents.agent import GradientAgent, GradientSettings
from allot.agents.experience import pick
from allot.agents.losses import chosen, entropy, legal_mean, munchausen_bonus, next_value, soft_maximum, td_loss
from allot.agents.optimiser import flatten, trainable
from allot.agents.returns import n_step_returns
from allot.agents.sampling import sample_actions
from allot.agents.schedule import Chance, Schedule
from allot.errors import UserError
from allot.networks.network import Output, Scorer
from allot.settings import Share

SEQUENCE, BURN_IN = 8, 4  # with a GRU, unless set


class DQNSettings(GradientSettings):
    replay: PositiveInt
    batch: PositiveInt
    updates: PositiveInt
    learn_from: NonNegativeInt
    n_step: int = Field(ge=1, le=1000)
    double: bool
    dueling: Literal["soft_maximum", "mean", "none"]
    target_rate: float = Field(gt=0, le=1)
    epsilon: Chance
    repeat: Share
    temperature: Schedule
    munchausen: float = Field(ge=0, lt=1)
    huber: PositiveFloat
    reward_scale: PositiveFloat
    sequence: PositiveInt | None
    burn_in: NonNegativeInt | None


class DQN(GradientAgent):
    Settings = DQNSettings
    settings: DQNSettings

    def __init__(self, settings: DQNSettings, network: Scorer, seed: int) -> None:
        self.sequence, self.burn_in = 1, 0
        if network.memory_width:
            self.sequence = settings.sequence or SEQUENCE
            self.burn_in = BURN_IN if settings.burn_in is None else settings.burn_in
        elif settings.sequence is not None or settings.burn_in is not None:
            raise UserError("agent.sequence and agent.burn_in apply only with a GRU. Add network.gru=64, or drop them.")
        if network.spec.features and settings.repeat:
            raise UserError(
                "agent.repeat needs fixed actions; on this problem a slot changes its meaning at every step."
            )
        super().__init__(settings, network, seed)
        self.target = copy.deepcopy(network)
        self.target.normaliser = network.normaliser
        self._target_weights = flatten(trainable(self.target))
        self._wandering = np.zeros(settings.envs, np.bool_)  # whether a lane's last action was a random one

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

    def logits(self, scores: Tensor) -> Tensor:
        return scores / (self.settings.temperature.at(0) or 1.0)

    def take_weights(self, weights: Tensor) -> None:
        super().take_weights(weights)
        self._target_weights.copy_(weights)

    def choose(self, scores: np.ndarray, mask: np.ndarray, progress: float) -> np.ndarray:
        settings, experience, lanes = self.settings, self.experience, len(mask)
        temperature, epsilon = settings.temperature.at(progress), settings.epsilon.at(progress)
        draws = self.rng.random((lanes, 2))
        actions = sample_actions(scores, mask, temperature, epsilon, draws)
        if not settings.repeat:
            return actions
        last = experience.action[(experience.time - 1) % experience.length]
        can_repeat = (
            self._wandering & mask[np.arange(lanes), last] & ~experience.first[experience.time % experience.length]
        )
        repeats = can_repeat & (self.rng.random(lanes) < settings.repeat)
        self._wandering = repeats | (draws[:, 0] < epsilon)
        return np.where(repeats, last, actions)

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"wandering": self._wandering.tolist()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self._wandering = np.array(state["wandering"])

    def can_learn(self) -> bool:
        time = self.experience.time
        return time * self.settings.envs >= self.settings.learn_from and time >= self.sequence + self.settings.n_step

    def train_on_batch(self, learning_rate: float, temperature: float) -> tuple[Tensor, Tensor, float]:
        """One update from replay. Returns its loss, its Q-values and its gradient's norm."""
        loss, q = self.loss(*self.sample(), temperature)
        norm = self.optimiser.descend(loss, learning_rate)
        self._target_weights.lerp_(self.optimiser.weights, self.settings.target_rate)
        return loss, q, norm

    def update(self, progress: float) -> dict[str, float]:
        if not self.can_learn():
            return {}
        settings, temperature = self.settings, self.settings.temperature.at(progress)
        for _ in range(settings.updates):
            loss, q, norm = self.train_on_batch(self.learning_rate(progress), temperature)
        figures = {"td_loss": loss.item(), "best_q": q.amax(1).mean().item(), "gradient_norm": norm}
        if temperature:
            figures["entropy"] = entropy((q / temperature).log_softmax(1)).mean().item()
        return figures | {"epsilon": settings.epsilon.at(progress), "temperature": temperature}

    def sample(self) -> tuple[np.ndarray, np.ndarray]:
        """The first times and the lanes of sequences whose n-step returns are complete."""
        experience, count = self.experience, max(self.settings.batch // self.sequence, 1)
        earliest = experience.oldest + self.burn_in if experience.oldest else 0
        stop = experience.time - self.settings.n_step - self.sequence + 2
        return np.divmod(
            self.rng.integers(earliest * experience.lanes, stop * experience.lanes, count), experience.lanes
        )

    def loss(self, starts: np.ndarray, lanes: np.ndarray, temperature: float) -> tuple[Tensor, Tensor]:
        """The loss on the sequences that begin at `starts`, and their Q-values [L × B, K]."""
        experience, settings = self.experience, self.settings
        times, every_lane = (starts + np.arange(self.sequence)[:, None]).ravel(), np.tile(lanes, self.sequence)
        returns, weights, steps = n_step_returns(
            experience.reward, experience.terminated, experience.closing,
            times, every_lane, settings.n_step, settings.discount,
        )  # fmt: skip
        later = experience.cells(times + steps, every_lane)
        if self.network.memory_width:
            q, later_q, choosing_q = self.q_along_sequences(starts, lanes, steps, temperature)
        else:
            q, later_q, choosing_q = self.q_at_steps(experience.cells(times, lanes), later, temperature)
        action = self.tensor(pick(experience.action, experience.cells(times, every_lane)))
        with torch.no_grad():
            later_value = next_value(later_q, choosing_q, self.tensor(pick(experience.mask, later)), temperature)
            target = self.tensor(returns * settings.reward_scale) + self.tensor(weights) * later_value
            if settings.munchausen:
                target += munchausen_bonus(q, action, temperature, settings.munchausen)
        return td_loss(chosen(q, action), target, self.tensor(steps > 0).float(), settings.huber), q.detach()

    def q_at_steps(self, now: np.ndarray, later: np.ndarray, temperature: float) -> tuple[Tensor, Tensor, Tensor]:
        """Q now, the target network's Q n steps later, and the Q that chooses the action there."""
        q = self.q_values(self.network(*self.inputs(now[None])), temperature)
        with torch.no_grad():
            inputs = self.inputs(later[None])
            later_q = self.q_values(self.target(*inputs), temperature)
            return q, later_q, self.q_values(self.network(*inputs), temperature) if self.settings.double else later_q

    def q_along_sequences(
        self, starts: np.ndarray, lanes: np.ndarray, steps: np.ndarray, temperature: float
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The same with memory: each network refreshes the stored memory over the burn-in, then runs on."""
        # Time 0 starts an episode, so repeating it in place of earlier times changes no memory.
        times = (starts + np.arange(-self.burn_in, self.sequence + self.settings.n_step)[:, None]).clip(min=0)
        burn_in, cells = np.split(self.experience.cells(times, lanes), [self.burn_in])
        packed, memory, first = self.inputs(cells)
        target_memory = memory
        with torch.no_grad():
            if self.burn_in:
                inputs = self.inputs(burn_in)
                memory, target_memory = self.network(*inputs).memory, self.target(*inputs).memory
            target_q = self.q_values(self.target(packed, target_memory, first), temperature)
        q = self.q_values(self.network(packed, memory, first), temperature)
        later = self.tensor(np.arange(len(steps)) + steps * len(lanes))
        return q[: len(steps)], target_q[later], (q.detach() if self.settings.double else target_q)[later]

    def q_values(self, output: Output, temperature: float) -> Tensor:
        """Q = V + scores − their baseline.

        Against the soft maximum, an error in the best action moves V alone, which suits a policy that keeps exploring.
        Against the mean it moves the ranking too, so a greedy policy tries something else when it is disappointed.
        """
        scores = output.scores
        if self.settings.dueling == "none":
            return scores
        baseline = legal_mean(scores) if self.settings.dueling == "mean" else soft_maximum(scores, temperature)
        return scores + (output.value - baseline).unsqueeze(1)
