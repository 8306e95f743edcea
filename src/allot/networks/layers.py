"""The parts a network is built from: running statistics, encoders and memory."""

import math
from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from allot.networks import fused
from allot.networks.fused.dense import dense_stack
from allot.networks.fused.gru import GRUSequence

ACTIVATIONS = {"relu": nn.ReLU, "tanh": nn.Tanh}


class RunningMoments(nn.Module):
    """The mean and deviation of what it was shown, as buffers that are saved with the network."""

    mean: Tensor
    variance: Tensor
    count: Tensor

    def __init__(self, shape: tuple[int, ...], memory: float = math.inf) -> None:
        super().__init__()
        self.memory = memory  # in batches
        self.register_buffer("mean", torch.zeros(shape))
        self.register_buffer("variance", torch.ones(shape))
        self.register_buffer("count", torch.zeros(()))

    def observe(self, batch: Tensor) -> None:
        self.count.add_(1).clamp_(max=self.memory)
        weight, shift = 1 / self.count, batch.mean(0) - self.mean
        self.variance.lerp_(batch.var(0, correction=0) + (1 - weight) * shift.square(), weight)
        self.mean.add_(weight * shift)

    def deviation(self) -> Tensor:
        return (self.variance + 1e-8).sqrt()

    def forward(self, values: Tensor) -> Tensor:
        return ((values - self.mean) / self.deviation()).clamp_(-10, 10)


def linear(inputs: int, outputs: int, gain: float = math.sqrt(2), bias: bool = True) -> nn.Linear:
    layer = nn.Linear(inputs, outputs, bias)
    nn.init.orthogonal_(layer.weight, gain)
    if bias:
        nn.init.zeros_(layer.bias)
    return layer


class MLP(nn.Sequential):
    def __init__(self, inputs: int, widths: Sequence[int], activation: str, layer_norm: bool) -> None:
        super().__init__()
        for width_in, width_out in pairwise((inputs, *widths)):
            self.extend(
                [linear(width_in, width_out), *[nn.LayerNorm(width_out)] * layer_norm, ACTIVATIONS[activation]()]
            )
        self._is_tanh, self._fusable = activation == "tanh", [] if layer_norm else list(self.parameters())

    def forward(self, inputs: Tensor) -> Tensor:
        if self._fusable and fused.applies_to(inputs):
            return dense_stack(inputs, self._fusable, self._is_tanh)
        return super().forward(inputs)


class ImageEncoder(nn.Module):
    """3 × 3 convolutions, which halve an image until it is at most 8 across. [B, C] -> [B, width]"""

    def __init__(self, image: tuple[int, int, int], channels: int) -> None:
        super().__init__()
        self.image = height, width, depth = image
        layers: list[nn.Module] = []
        while not layers or max(height, width) > 8:
            stride = 2 if max(height, width) > 8 else 1
            layers += [nn.Conv2d(depth, channels, 3, stride, padding=1), nn.ReLU()]
            height, width, depth = -(-height // stride), -(-width // stride), channels
        self.layers = nn.Sequential(*layers, nn.Flatten())
        self.width = height * width * channels

    def forward(self, context: Tensor) -> Tensor:
        return self.layers(context.unflatten(1, self.image).permute(0, 3, 1, 2))


class Memory(nn.Module):
    """A GRU that forgets at each episode's start, so that no gradient crosses one."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.cell = nn.GRUCell(inputs, width)

    def forward(self, inputs: Tensor, memory: Tensor, first: Tensor) -> Tensor:
        """inputs [L × B, I], memory [B, H] before the first step, first [L, B] -> memory after each step [L × B, H]"""
        cell, outputs = self.cell, []
        if fused.applies_to(inputs):
            from_inputs = torch.addmm(cell.bias_ih, inputs, cell.weight_ih.T).unflatten(0, first.shape)
            return GRUSequence.apply(from_inputs, memory, first, cell.weight_hh, cell.bias_hh).flatten(0, 1)
        for step_inputs, keep in zip(inputs.unflatten(0, first.shape), (~first).unsqueeze(2).float(), strict=True):
            memory = cell(step_inputs, memory * keep)
            outputs.append(memory)
        return torch.cat(outputs)
