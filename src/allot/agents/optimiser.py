"""Clipped Adam over one flat vector of weights."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from allot.errors import NotFiniteError

Backward = Callable[[Tensor], None]


def flatten(network: nn.Module) -> Tensor:
    """Make the network's parameters views of one vector. With small networks, time goes by calls and not by numbers."""
    weights = parameters_to_vector(network.parameters()).detach()
    vector_to_parameters(weights, network.parameters())
    return weights


class Optimiser:
    def __init__(self, network: nn.Module, max_gradient_norm: float) -> None:
        self.weights = flatten(network)
        self.adam = torch.optim.Adam([self.weights], eps=1e-6, fused=True)
        self.backward: Backward = Tensor.backward  # Lightning puts its own here
        self._parameters = list(network.parameters())
        self._max_gradient_norm = max_gradient_norm

    def descend(self, loss: Tensor, learning_rate: float) -> float:
        """Take one step, and return the gradient's norm before clipping."""
        self.backward(loss)
        gradients = []
        for parameter in self._parameters:
            gradients.append(torch.zeros_like(parameter) if parameter.grad is None else parameter.grad)
            parameter.grad = None
        gradient = torch.cat([part.reshape(-1) for part in gradients])
        norm = torch.linalg.vector_norm(gradient).item()
        if not math.isfinite(norm + loss.item()):
            raise NotFiniteError("loss")
        self.weights.grad = gradient.mul_(self._max_gradient_norm / max(norm, self._max_gradient_norm))
        self.adam.param_groups[0]["lr"] = learning_rate
        self.adam.step()
        return norm

    def state_dict(self) -> dict[str, Any]:
        return self.adam.state_dict()

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.adam.load_state_dict(state)
