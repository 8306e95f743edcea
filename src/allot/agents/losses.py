"""Losses and targets as pure functions. Scores and values of illegal slots are never read: `mask` decides."""

import torch
from torch import Tensor
from torch.nn.functional import huber_loss

from allot.networks.packing import MASKED


def chosen(values: Tensor, action: Tensor) -> Tensor:
    """values [B, K], action [B] -> [B]"""
    return values.gather(1, action.unsqueeze(1)).squeeze(1)


def weighted_mean(values: Tensor, weights: Tensor) -> Tensor:
    return values.dot(weights) / weights.sum().clamp(min=1)


def entropy(log_policy: Tensor) -> Tensor:
    """H = −Σ π log π. [B, K] -> [B]"""
    return -(log_policy.softmax(1) * log_policy).sum(1)  # exp() gives the same, but is slow on masked slots


def legal_mean(scores: Tensor) -> Tensor:
    """[B, K] -> [B]"""
    legal = scores > MASKED
    return (scores * legal).sum(1) / legal.sum(1).clamp(min=1)


def soft_maximum(q: Tensor, temperature: float) -> Tensor:
    """τ log Σ exp(Q / τ), which is max Q at τ = 0. [B, K] -> [B]"""
    best = q.amax(1)
    return best - temperature * (q / temperature).log_softmax(1).amax(1) if temperature else best


def next_value(q: Tensor, choosing_q: Tensor, mask: Tensor, temperature: float = 0.0) -> Tensor:
    """V = Σ π (Q − τ log π), with π the softmax of `choosing_q` / τ over legal slots. [B, K] -> [B]

    At τ = 0 this is Q at the best legal slot. Choosing by another network than `q` makes it double Q-learning.
    """
    choosing_q = choosing_q.where(mask, MASKED)
    if not temperature:
        return chosen(q, choosing_q.argmax(1))
    log_policy = (choosing_q / temperature).log_softmax(1)
    return (log_policy.softmax(1) * (q - temperature * log_policy)).where(mask, 0.0).sum(1)


def munchausen_bonus(q: Tensor, action: Tensor, temperature: float, weight: float) -> Tensor:
    """α max(τ log π(a), −1): it widens the gap between the best action and the rest. [B, K], [B] -> [B]"""
    return weight * (chosen(q, action) - soft_maximum(q, temperature)).clamp(min=-1.0)


def td_loss(q: Tensor, target: Tensor, weights: Tensor, huber: float) -> Tensor:
    """The mean of ½ (Q − target)², which grows only linearly past an error of `huber`. All [B]."""
    return weighted_mean(huber_loss(q, target, reduction="none", delta=huber), weights)


def clipped_surrogate(log_ratio: Tensor, advantage: Tensor, weights: Tensor, clip: float) -> Tensor:
    """−mean min(ρ A, clip(ρ, 1 − ε, 1 + ε) A). All [B]."""
    ratio = log_ratio.exp()
    return -weighted_mean(torch.minimum(ratio * advantage, ratio.clamp(1 - clip, 1 + clip) * advantage), weights)
