"""Quick forms of two layers for the CPU. Torch multiplies the matrices, and one compiled pass does all between them.

At Allot's sizes, torch's own layers spend most of their time on calls, on the graph of gradients and on tanh.
They remain what a GPU and an export use, and what tests compare these with.
"""

from functools import reduce
from typing import Any

import numpy as np
import torch
from numba import njit
from numpy.polynomial import Polynomial
from torch import Tensor

ONE, HALF, ZERO = np.float32(1), np.float32(0.5), np.float32(0)
TANH_EDGE = np.float32(8)
# Lambert's continued fraction, tanh x = x / (1 + x² / (3 + x² / (5 + ...))), as two polynomials in x².
_FRACTION = reduce(
    lambda rest, odd: (odd * rest[0] + Polynomial([0, 1]) * rest[1], rest[0]), range(23, 0, -2), (Polynomial([25]), 1)
)
BELOW, ABOVE = (tuple((part.coef[::-1] / part.coef[0]).astype(np.float32)) for part in _FRACTION)

compiled = njit(cache=True, nogil=True, fastmath={"contract"}, error_model="numpy", _nrt=False)


def applies_to(values: Tensor) -> bool:
    return values.is_cpu and values.dtype is torch.float32 and not torch.compiler.is_compiling()


def dense_stack(inputs: Tensor, parameters: list[Tensor], is_tanh: bool) -> Tensor:
    """Linear layers, each followed by tanh or ReLU. `parameters` holds each one's weight and then its bias."""
    if torch.is_grad_enabled():
        return _DenseStack.apply(inputs, is_tanh, *parameters)
    return _activations(inputs, parameters, is_tanh)[-1]


def _activations(inputs: Tensor, parameters: Any, is_tanh: bool) -> list[Tensor]:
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
            found = [inner.T.mm(layers[depth]), torch.from_numpy(of_bias), *found]
            if depth or ctx.needs_input_grad[0]:
                gradient = inner.mm(weights[depth])
                inner = torch.empty_like(gradient)
        return gradient if ctx.needs_input_grad[0] else None, None, *found


class GRUSequence(torch.autograd.Function):
    """from_inputs [L, B, 3H], memory [B, H], first [L, B] and the recurrent weight and bias -> memories [L, B, H]"""

    @staticmethod
    def forward(ctx: Any, from_inputs: Tensor, memory: Tensor, first: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        steps, (lanes, width) = len(first), memory.shape
        before, after = torch.empty(steps + 1, lanes, width), torch.empty(steps, lanes, width)
        gates, transposed = torch.empty(steps, lanes, 4 * width), weight.T
        torch.mul(memory, ~first[0, :, None], out=before[0])
        arrays = [tensor.numpy() for tensor in (from_inputs, bias, first, before, gates, after)]
        for step, remembered in enumerate(before[:steps]):
            _gru_step(step, remembered.mm(transposed).numpy(), *arrays)
        ctx.save_for_backward(first, before, gates, weight)
        return after

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        first, before, gates, weight = ctx.saved_tensors
        steps, lanes, width = gradient.shape
        of_inputs, of_memory = torch.empty(steps, lanes, 3 * width), torch.empty(steps, lanes, 3 * width)
        carried = torch.zeros(lanes, width)
        tensors = gradient.contiguous(), first, before, gates, carried, of_inputs, of_memory
        arrays = [tensor.numpy() for tensor in tensors]
        for step in reversed(range(steps)):
            _gru_step_back(step, *arrays)
            carried.addmm_(of_memory[step], weight)
        flat = of_memory.flatten(0, 1)
        return of_inputs, carried * ~first[0, :, None], None, flat.T.mm(before[:steps].flatten(0, 1)), flat.sum(0)


@njit(inline="always")
def _tanh(value: np.float32) -> np.float32:
    """Within 1e-6. Unlike the library's, it is done for eight numbers at once."""
    value = min(max(value, -TANH_EDGE), TANH_EDGE)
    return value * _polynomial(ABOVE, value * value) / _polynomial(BELOW, value * value)


@njit(inline="always")
def _polynomial(c: Any, x: np.float32) -> np.float32:
    return (((((c[0] * x + c[1]) * x + c[2]) * x + c[3]) * x + c[4]) * x + c[5]) * x + c[6]


@compiled
def _activate(values: np.ndarray, bias: np.ndarray, is_tanh: bool) -> None:
    for row in range(len(values)):
        for unit in range(len(bias)):
            value = values[row, unit] + bias[unit]
            values[row, unit] = _tanh(value) if is_tanh else max(value, ZERO)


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


@compiled
def _gru_step(
    step: int,
    from_memory: np.ndarray,
    from_inputs: np.ndarray,
    bias: np.ndarray,
    first: np.ndarray,
    before: np.ndarray,
    gates: np.ndarray,
    after: np.ndarray,
) -> None:
    """`gates` gets the reset gate, the update gate, the proposal, and the memory's part in that."""
    width = after.shape[2]
    for lane in range(len(from_memory)):
        own, outer, gate = from_memory[lane], from_inputs[step, lane], gates[step, lane]
        for unit in range(2 * width):
            gate[unit] = HALF + HALF * _tanh(HALF * (outer[unit] + own[unit] + bias[unit]))
        update, proposal, recalled = gate[width:], gate[2 * width :], gate[3 * width :]
        own, outer, own_bias = own[2 * width :], outer[2 * width :], bias[2 * width :]
        for unit in range(width):
            recalled[unit] = own[unit] + own_bias[unit]
        for unit in range(width):
            proposal[unit] = _tanh(outer[unit] + gate[unit] * recalled[unit])
        old, new, carried = before[step, lane], after[step, lane], before[step + 1, lane]
        keep = ZERO if step + 1 < len(first) and first[step + 1, lane] else ONE
        for unit in range(width):
            new[unit] = proposal[unit] + update[unit] * (old[unit] - proposal[unit])
            carried[unit] = keep * new[unit]


@compiled
def _gru_step_back(
    step: int,
    gradient: np.ndarray,
    first: np.ndarray,
    before: np.ndarray,
    gates: np.ndarray,
    carried: np.ndarray,
    of_inputs: np.ndarray,
    of_memory: np.ndarray,
) -> None:
    """`carried` brings the gradient of the next step's memory, and takes the part that passes the gates directly."""
    width = carried.shape[1]
    for lane in range(len(carried)):
        gate, outer, own, total = gates[step, lane], of_inputs[step, lane], of_memory[step, lane], carried[lane]
        reset, update, proposal, recalled = gate, gate[width:], gate[2 * width :], gate[3 * width :]
        of_update, of_proposal, of_recalled = outer[width:], outer[2 * width :], own[2 * width :]
        keep = ZERO if step + 1 < len(first) and first[step + 1, lane] else ONE
        for unit in range(width):
            total[unit] = gradient[step, lane, unit] + keep * total[unit]
        for unit in range(width):
            of_proposal[unit] = total[unit] * (ONE - update[unit]) * (ONE - proposal[unit] * proposal[unit])
        for unit in range(width):
            change = before[step, lane, unit] - proposal[unit]
            of_update[unit] = total[unit] * change * update[unit] * (ONE - update[unit])
            total[unit] *= update[unit]
        for unit in range(width):
            of_recalled[unit] = of_proposal[unit] * reset[unit]
            outer[unit] = of_recalled[unit] * recalled[unit] * (ONE - reset[unit])
        for unit in range(2 * width):
            own[unit] = outer[unit]
