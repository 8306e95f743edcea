"""What all agents share: acting in a batch of environments, and remembering what happened."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np
import torch
from pydantic import Field, PositiveFloat
from torch import Tensor

from allot.agents.experience import Experience, pick
from allot.agents.optimiser import Optimiser
from allot.agents.sampling import NO_LEGAL_ACTION
from allot.envs.interface import Stream, require_legal_actions
from allot.errors import UserError
from allot.networks.network import Output, Scorer
from allot.networks.packing import Packed
from allot.networks.table import QTable
from allot.settings import Settings, Share

CPU = torch.device("cpu")
RESUMED_RATE = 0.05  # of the first learning rate, where a resume goes past its decay to zero and would learn nothing


class AgentSettings(Settings):
    envs: int = Field(ge=1, le=65_536)
    rollout: int = Field(ge=1, le=100_000)
    discount: Share
    learning_rate: PositiveFloat
    learning_rate_decay: Share


class GradientSettings(AgentSettings):
    max_gradient_norm: PositiveFloat


class Agent(ABC):
    """One iteration is `collect`, then `update`. `progress` runs from 0 to 1 and drives the schedules."""

    Settings: ClassVar[type[AgentSettings]]

    def __init__(self, settings: AgentSettings, network: Scorer, seed: int) -> None:
        self.settings = settings
        self.network, self._device = network, network.device
        self.experience = Experience(network.spec, settings.envs, self.steps_kept(), network.memory_width)
        self.rng = np.random.default_rng([seed, 1])
        self.outputs: list[Output] = []  # the network's, at each step of the last rollout

    def steps_kept(self) -> int:
        """How many observations of each lane the agent needs at once."""
        return self.settings.rollout + 1

    @abstractmethod
    def choose(self, scores: np.ndarray, mask: np.ndarray, progress: float) -> np.ndarray:
        """The slots to try, given the network's scores [B, K]."""

    @abstractmethod
    def update(self, progress: float) -> dict[str, float]:
        """Learn from experience, and return figures to log."""

    def collect(self, envs: Stream, progress: float) -> int:
        """Take `rollout` steps in every lane, and return the number of decisions."""
        experience, device = self.experience, self._device
        memory = experience.memory[experience.time % experience.length]
        rows = experience.observe(envs.observation, envs.first, memory)
        decisions, self.outputs = 0, []
        for _ in range(self.settings.rollout):
            context, _, mask = envs.observation
            with torch.inference_mode():
                packed = Packed.of(context, mask, rows, device)
                output = self.network(packed, self.tensor(memory), self.tensor(envs.first[None]))
            actions = self.choose(output.scores.cpu().numpy(), mask, progress)
            if actions.min() == NO_LEGAL_ACTION:
                require_legal_actions(mask)
            closing = envs.closing.copy()
            experience.record(actions, closing, envs.step(actions))
            memory = output.memory.cpu().numpy()
            rows = experience.observe(envs.observation, envs.first, memory)
            decisions += envs.size - int(np.count_nonzero(closing))
            self.outputs.append(output)
            if self.rollout_is_over(envs):
                break
        return decisions

    def rollout_is_over(self, envs: Stream) -> bool:
        return False

    def adapt_normaliser(self) -> None:
        """Show the normaliser the last rollout. Between iterations only, so that acting and learning agree."""
        if self.network.normaliser is not None:
            context = pick(self.experience.context, self.last_rollout().ravel())
            self.network.normaliser.observe(self.tensor(context).float())

    def last_rollout(self) -> np.ndarray:
        """The cells [rollout, B] of the steps that `collect` just took."""
        times = np.arange(self.experience.time - len(self.outputs), self.experience.time)
        return self.experience.cells(times[:, None], np.arange(self.settings.envs))

    def inputs(self, cells: np.ndarray) -> tuple[Packed, Tensor, Tensor]:
        """A network's arguments for stored sequences [L, B], with the memory that it had when acting."""
        experience = self.experience
        memory, first = pick(experience.memory, cells[0]), pick(experience.first, cells)
        return experience.observations(cells, self._device), self.tensor(memory), self.tensor(first)

    def learning_rate(self, progress: float) -> float:
        share = 1 - self.settings.learning_rate_decay * progress
        return self.settings.learning_rate * (share or RESUMED_RATE)

    def tensor(self, array: np.ndarray) -> Tensor:
        tensor = torch.from_numpy(array)
        return tensor if self._device == CPU else tensor.to(self._device)

    def parts(self) -> dict[str, Any]:
        """Everything with a `state_dict` that a resumed run needs."""
        return {"network": self.network, "experience": self.experience}

    def state_dict(self) -> dict[str, Any]:
        return {name: part.state_dict() for name, part in self.parts().items()} | {"rng": self.rng.bit_generator.state}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name, part in self.parts().items():
            part.load_state_dict(state[name])
        self.rng.bit_generator.state = state["rng"]


class GradientAgent(Agent):
    """An agent that trains a network."""

    def __init__(self, settings: GradientSettings, network: Scorer, seed: int) -> None:
        if isinstance(network, QTable):
            raise UserError("network=table works only with agent=tabular.")
        super().__init__(settings, network, seed)
        self.optimiser = Optimiser(network, settings.max_gradient_norm)

    def parts(self) -> dict[str, Any]:
        return super().parts() | {"optimiser": self.optimiser}

    def logits(self, scores: Tensor) -> Tensor:
        """Those of the policy that explores at the start of training."""
        return scores

    def take_weights(self, weights: Tensor) -> None:
        """Begin from these, as one vector."""
        self.optimiser.weights.copy_(weights)
