"""A GRU along sequences, which forgets at each episode's start."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from allot.networks.fused.scalars import HALF, ONE, ZERO, compiled, tanh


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
            gate[unit] = HALF + HALF * tanh(HALF * (outer[unit] + own[unit] + bias[unit]))
        update, proposal, recalled = gate[width:], gate[2 * width :], gate[3 * width :]
        own, outer, own_bias = own[2 * width :], outer[2 * width :], bias[2 * width :]
        for unit in range(width):
            recalled[unit] = own[unit] + own_bias[unit]
        for unit in range(width):
            proposal[unit] = tanh(outer[unit] + gate[unit] * recalled[unit])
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
