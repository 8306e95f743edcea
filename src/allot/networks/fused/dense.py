"""A stack of dense layers."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from allot.networks.fused.scalars import ONE, ZERO, compiled, tanh


def dense_stack(inputs: Tensor, parameters: Sequence[Tensor], is_tanh: bool) -> Tensor:
    """Linear layers, each followed by tanh or ReLU. `parameters` holds each one's weight and then its bias."""
    if torch.is_grad_enabled():
        return _DenseStack.apply(inputs, is_tanh, *parameters)
    return _activations(inputs, parameters, is_tanh)[-1]


def weight_gradient(of_outputs: Tensor, inputs: Tensor) -> Tensor:
    """The product is several times quicker with its narrow side first."""
    return inputs.T.mm(of_outputs).T if inputs.shape[1] < of_outputs.shape[1] else of_outputs.T.mm(inputs)


def _activations(inputs: Tensor, parameters: Sequence[Tensor], is_tanh: bool) -> list[Tensor]:
    layers = [inputs]
    for weight, bias in zip(parameters[::2], parameters[1::2], strict=True):
        layers.append(layers[-1].mm(weight.T))
        _activate(layers[-1].numpy(), bias.numpy(), is_tanh)
    return layers


class _DenseStack(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, is_tanh: bool, *parameters: Tensor) -> Tensor:
        layers, ctx.is_tanh = _activations(inputs, parameters, is_tanh), is_tanh
        ctx.save_for_backward(*parameters[::2], *layers)
        return layers[-1]

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        saved = ctx.saved_tensors
        weights, layers = saved[: len(saved) // 2], saved[len(saved) // 2 :]
        found: list[Tensor] = []
        gradient, inner = gradient.contiguous(), torch.empty_like(layers[-1])  # the caller's must stay as it is
        for depth in reversed(range(len(weights))):
            of_bias = np.zeros(inner.shape[1], np.float32)
            _through_activation(gradient.numpy(), layers[depth + 1].numpy(), ctx.is_tanh, inner.numpy(), of_bias)
            found = [weight_gradient(inner, layers[depth]), torch.from_numpy(of_bias), *found]
            if depth or ctx.needs_input_grad[0]:
                gradient = inner.mm(weights[depth])
                inner = torch.empty_like(gradient)
        return gradient if ctx.needs_input_grad[0] else None, None, *found


@compiled
def _activate(values: np.ndarray, bias: np.ndarray, is_tanh: bool) -> None:
    for row in range(len(values)):
        for unit in range(len(bias)):
            value = values[row, unit] + bias[unit]
            values[row, unit] = tanh(value) if is_tanh else max(value, ZERO)


@compiled
def _through_activation(
    gradient: np.ndarray, outputs: np.ndarray, is_tanh: bool, inner: np.ndarray, of_bias: np.ndarray
) -> None:
    for row in range(len(gradient)):
        for unit in range(len(of_bias)):
            output = outputs[row, unit]
            value = gradient[row, unit] * (ONE - output * output if is_tanh else ONE if output > 0 else ZERO)
            inner[row, unit] = value
            of_bias[unit] += value
