"""The two layers that every legal candidate passes through. Shapes are those of `Packed`, with H for their width."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from allot.networks.fused.dense import weight_gradient
from allot.networks.fused.scalars import ONE, ZERO, compiled
from allot.networks.packing import MASKED, Packed


class Embed(torch.autograd.Function):
    """The first layer's weight and bias -> its outputs [N, H], and their mean for each lane [B, H]"""

    @staticmethod
    def forward(ctx: Any, packed: Packed, weight: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
        embedded, means = packed.rows.mm(weight.T), torch.zeros(len(packed.mask), len(bias))
        _embed(packed.offsets.numpy(), bias.numpy(), embedded.numpy(), means.numpy())
        ctx.save_for_backward(packed.rows, packed.offsets, embedded)
        return embedded, means

    @staticmethod
    def backward(ctx: Any, of_embedded: Tensor, of_means: Tensor) -> tuple[None, Tensor, Tensor]:
        rows, offsets, embedded = ctx.saved_tensors
        inner, of_bias = torch.empty_like(embedded), torch.zeros(embedded.shape[1])
        tensors = offsets, embedded, of_embedded.contiguous(), of_means.contiguous(), inner, of_bias
        _embed_back(*(tensor.numpy() for tensor in tensors))
        return None, weight_gradient(inner, rows), of_bias


class Score(torch.autograd.Function):
    """embedded [N, H], from_state [B, H], the second layer's weight [H, H] and the score's [1, H] -> scores [B, K]"""

    @staticmethod
    def forward(ctx: Any, packed: Packed, embedded: Tensor, from_state: Tensor, weight: Tensor, last: Tensor) -> Tensor:
        hidden, scores = embedded.mm(weight.T), torch.full(packed.mask.shape, MASKED)
        tensors = packed.owners, packed.places, last[0], from_state, hidden, scores.view(-1)
        _score(*(tensor.numpy() for tensor in tensors))
        ctx.save_for_backward(packed.owners, packed.places, embedded, weight, last, hidden)
        return scores

    @staticmethod
    def backward(ctx: Any, of_scores: Tensor) -> tuple[None, Tensor, Tensor, Tensor, Tensor]:
        owners, places, embedded, weight, last, hidden = ctx.saved_tensors
        inner, of_state, of_last = (
            torch.empty_like(hidden),
            torch.zeros(len(of_scores), len(weight)),
            torch.zeros_like(last),
        )
        tensors = owners, places, last[0], hidden, of_scores.contiguous().view(-1), inner, of_state, of_last[0]
        _score_back(*(tensor.numpy() for tensor in tensors))
        return None, inner.mm(weight), of_state, weight_gradient(inner, embedded), of_last


@compiled
def _embed(offsets: np.ndarray, bias: np.ndarray, embedded: np.ndarray, means: np.ndarray) -> None:
    for lane in range(len(means)):
        rows, mean = embedded[offsets[lane] : offsets[lane + 1]], means[lane]
        share = ONE / np.float32(len(rows))
        for row in range(len(rows)):
            for unit in range(len(bias)):
                value = max(rows[row, unit] + bias[unit], ZERO)
                rows[row, unit] = value
                mean[unit] += share * value


@compiled
def _embed_back(
    offsets: np.ndarray,
    embedded: np.ndarray,
    of_embedded: np.ndarray,
    of_means: np.ndarray,
    inner: np.ndarray,
    of_bias: np.ndarray,
) -> None:
    for lane in range(len(of_means)):
        share = ONE / np.float32(offsets[lane + 1] - offsets[lane])
        for row in range(offsets[lane], offsets[lane + 1]):
            output, own, of_mean, target = embedded[row], of_embedded[row], of_means[lane], inner[row]
            for unit in range(len(of_bias)):
                value = (own[unit] + share * of_mean[unit]) * (ONE if output[unit] > 0 else ZERO)
                target[unit] = value
                of_bias[unit] += value


@compiled
def _score(
    owners: np.ndarray,
    places: np.ndarray,
    last: np.ndarray,
    from_state: np.ndarray,
    hidden: np.ndarray,
    scores: np.ndarray,
) -> None:
    for row in range(len(hidden)):
        state, score = from_state[owners[row]], ZERO
        for unit in range(len(last)):
            value = max(hidden[row, unit] + state[unit], ZERO)
            hidden[row, unit] = value
            score += last[unit] * value
        scores[places[row]] = score


@compiled
def _score_back(
    owners: np.ndarray,
    places: np.ndarray,
    last: np.ndarray,
    hidden: np.ndarray,
    of_scores: np.ndarray,
    inner: np.ndarray,
    of_state: np.ndarray,
    of_last: np.ndarray,
) -> None:
    for row in range(len(hidden)):
        of_score, of_own_state = of_scores[places[row]], of_state[owners[row]]
        for unit in range(len(last)):
            output = hidden[row, unit]
            value = of_score * last[unit] * (ONE if output > 0 else ZERO)
            inner[row, unit] = value
            of_own_state[unit] += value
            of_last[unit] += of_score * output
