"""Clipped Adam over one flat vector of weights."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from allot.errors import NotFiniteError

MOMENTUM, SQUARE_MOMENTUM, EPSILON = 0.9, 0.999, 1e-6
type Average = Callable[[Tensor], Tensor]


def trainable(network: nn.Module) -> list[nn.Parameter]:
    return [parameter for parameter in network.parameters() if parameter.requires_grad]


def flatten(parameters: list[nn.Parameter]) -> Tensor:
    """Make the parameters views of one vector. With small networks, time goes by calls and not by numbers."""
    weights = parameters_to_vector(parameters).detach()
    vector_to_parameters(weights, parameters)
    return weights


class Optimiser:
    """Torch's own Adam spends several times as long round its arithmetic as on it."""

    def __init__(self, network: nn.Module, max_gradient_norm: float) -> None:
        self._parameters, self._max_gradient_norm = trainable(network), max_gradient_norm
        self.weights, self.updates = flatten(self._parameters), 0
        self.average: Average = lambda gradient: gradient  # over processes, where there are several
        self._momentum, self._square = torch.zeros_like(self.weights), torch.zeros_like(self.weights)

    def descend(self, loss: Tensor, learning_rate: float) -> float:
        """Take one step, and return the gradient's norm before clipping."""
        parts = torch.autograd.grad(loss, self._parameters, materialize_grads=True)
        gradient = self.average(torch.cat([part.ravel() for part in parts]))
        norm = math.sqrt(gradient.dot(gradient))
        if not math.isfinite(norm + loss.item()):
            raise NotFiniteError("loss")
        if norm > self._max_gradient_norm:
            gradient *= self._max_gradient_norm / norm
        self.updates += 1
        self._momentum.lerp_(gradient, 1 - MOMENTUM)
        self._square.lerp_(gradient.square_(), 1 - SQUARE_MOMENTUM)
        unbiasing = math.sqrt(1 - SQUARE_MOMENTUM**self.updates)
        step_size = learning_rate * unbiasing / (1 - MOMENTUM**self.updates)
        self.weights.addcdiv_(self._momentum, self._square.sqrt().add_(EPSILON * unbiasing), value=-step_size)
        return norm

    def state_dict(self) -> dict[str, Any]:
        return {"updates": self.updates, "momentum": self._momentum, "square": self._square}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.updates = state["updates"]
        self._momentum.copy_(state["momentum"])
        self._square.copy_(state["square"])
