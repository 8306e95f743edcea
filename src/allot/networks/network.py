"""The network of every agent: it scores each legal candidate, given the context and a summary of the others."""

from typing import Annotated, Any, Literal, NamedTuple

import torch
from pydantic import Field
from torch import Tensor, nn

from allot.envs.interface import Spec
from allot.errors import UserError
from allot.networks import fused
from allot.networks.fused.candidates import Embed, Score
from allot.networks.layers import MLP, ImageEncoder, Memory, RunningMoments, linear
from allot.networks.packing import MASKED, Packed
from allot.settings import Settings

SMALLEST_IMAGE, IMAGE_CHANNELS = 7, 16  # where `conv` is left open
Width = Annotated[int, Field(ge=1, le=4096, strict=True)]
WidthOrNone = Annotated[int, Field(ge=0, le=4096, strict=True)]


class NetworkSettings(Settings):
    hidden: list[Width] = Field(min_length=1, max_length=16)
    candidate_width: Width
    activation: Literal["relu", "tanh"]
    layer_norm: bool
    gru: WidthOrNone
    conv: WidthOrNone | None
    separate_value: bool
    normalise: bool


class Output(NamedTuple):
    scores: Tensor  # [L × B, K], MASKED where illegal
    value: Tensor  # [L × B]
    memory: Tensor  # [B, H] after the last step; H is 0 without a GRU


class Scorer(nn.Module):
    """What a policy is made of: a network, or a table. It is called with (packed, memory, first) for an `Output`."""

    def __init__(self, spec: Spec, settings: Any) -> None:
        super().__init__()
        self.spec, self.settings = spec, settings
        self.memory_width = 0
        self.normaliser: RunningMoments | None = None

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def empty_memory(self, lanes: int) -> Tensor:
        return torch.zeros(lanes, self.memory_width, device=self.device)


class Trunk(nn.Module):
    """Context and candidate summary -> one vector for each lane. With a GRU, its memory is appended."""

    def __init__(self, spec: Spec, settings: NetworkSettings) -> None:
        super().__init__()
        self.image = ImageEncoder(spec.image, settings.conv) if settings.conv and spec.image else None
        inputs = (self.image.width if self.image else spec.context) + (settings.candidate_width if spec.features else 0)
        self.layers = MLP(inputs, settings.hidden, settings.activation, settings.layer_norm)
        self.memory = Memory(settings.hidden[-1], settings.gru) if settings.gru else None
        self.width = settings.hidden[-1] + settings.gru

    def forward(self, context: Tensor, summary: Tensor | None, memory: Tensor, first: Tensor) -> tuple[Tensor, Tensor]:
        inputs = context if self.image is None else self.image(context)
        state = self.layers(inputs if summary is None else torch.cat([inputs, summary], 1))
        if self.memory is None:
            return state, memory
        memories = self.memory(state, memory, first)
        return torch.cat([state, memories], 1), memories[-len(memory) :]


class CandidateHead(nn.Module):
    """Scores rows with weights that do not depend on their number or order."""

    def __init__(self, features: int, width: int, state_width: int) -> None:
        super().__init__()
        self.embed = linear(features, width)
        self.from_row = linear(width, width, 1.0, bias=False)
        self.from_state = linear(state_width, width, 1.0)
        self.score = linear(width, 1, 0.01, bias=False)

    def summarise(self, packed: Packed) -> tuple[Tensor, Tensor]:
        """Each row after the first layer, and their mean for each lane."""
        if fused.applies_to(packed.rows):
            return Embed.apply(packed, self.embed.weight, self.embed.bias)
        embedded = self.embed(packed.rows).relu_()
        return embedded, packed.mean(embedded)

    def forward(self, packed: Packed, embedded: Tensor, state: Tensor) -> Tensor:
        if fused.applies_to(embedded):
            return Score.apply(packed, embedded, self.from_state(state), self.from_row.weight, self.score.weight)
        hidden = packed.spread(self.from_state(state)).addmm_(embedded, self.from_row.weight.T).relu_()
        return packed.unpack(hidden @ self.score.weight[0])


class Network(Scorer):
    def __init__(self, spec: Spec, settings: NetworkSettings) -> None:
        if settings.conv and spec.image is None:
            raise UserError("network.conv needs observations that are a grid or an image. Use network=mlp.")
        if settings.conv is None:
            is_image = spec.image is not None and min(spec.image[:2]) >= SMALLEST_IMAGE
            settings = settings.model_copy(update={"conv": IMAGE_CHANNELS if is_image else 0})
        super().__init__(spec, settings)
        self.normaliser = RunningMoments((spec.context,)) if settings.normalise else None
        self.trunk = Trunk(spec, settings)
        self.value_trunk = Trunk(spec, settings) if settings.separate_value else None
        width = self.trunk.width
        self.candidates = CandidateHead(spec.features, settings.candidate_width, width) if spec.features else None
        self.actions = None if spec.features else linear(width, spec.slots, 0.01)
        self.value = linear(width, 1, 0.1)
        self.memory_width = settings.gru * (2 if settings.separate_value else 1)

    def forward(self, packed: Packed, memory: Tensor, first: Tensor) -> Output:
        """`packed` holds L steps of B lanes, step by step; `first` [L, B] marks where episodes start."""
        context = packed.context.float()
        if self.normaliser is not None:
            context = self.normaliser(context)
        elif self.spec.image_peak != 1:
            context = context / self.spec.image_peak
        embedded, summary = (None, None) if self.candidates is None else self.candidates.summarise(packed)

        if self.value_trunk is None:
            state, memory = self.trunk(context, summary, memory, first)
            value_state = state
        else:
            own_memory, value_memory = memory.chunk(2, 1) if self.memory_width else (memory, memory)
            state, own_memory = self.trunk(context, summary, own_memory, first)
            value_state, value_memory = self.value_trunk(context, summary, value_memory, first)
            memory = torch.cat([own_memory, value_memory], 1) if self.memory_width else memory

        if self.actions is not None:
            scores = self.actions(state).where(packed.mask, MASKED)
        else:
            assert self.candidates is not None
            scores = self.candidates(packed, embedded, state)
        return Output(scores, self.value(value_state).squeeze(1), memory)
