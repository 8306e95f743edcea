"""Losses and targets as pure functions. Scores and values of illegal slots are never read: `mask` decides."""

import torch
from torch import Tensor
from torch.nn.functional import huber_loss

from allot.networks.packing import MASKED

FEW_SLOTS = 16  # torch's softmax is five times quicker across lanes than along so short a row


def chosen(values: Tensor, action: Tensor) -> Tensor:
    """values [B, K], action [B] -> [B]"""
    return values.gather(1, action.unsqueeze(1)).squeeze(1)


def weighted_mean(values: Tensor, weights: Tensor) -> Tensor:
    return values.dot(weights) / weights.sum().clamp(min=1)


def log_softmax(scores: Tensor) -> Tensor:
    """[B, K] -> [B, K]"""
    return scores.T.log_softmax(0).T if scores.shape[1] < FEW_SLOTS else scores.log_softmax(1)


def probabilities(log_policy: Tensor) -> Tensor:
    """exp() gives the same, but is slow on masked slots. [B, K] -> [B, K]"""
    return log_policy.T.softmax(0).T if log_policy.shape[1] < FEW_SLOTS else log_policy.softmax(1)


def entropy(log_policy: Tensor) -> Tensor:
    """H = −Σ π log π. [B, K] -> [B]"""
    return -(probabilities(log_policy) * log_policy).sum(1)


def legal_mean(scores: Tensor) -> Tensor:
    """[B, K] -> [B]"""
    legal = scores > MASKED
    return (scores * legal).sum(1) / legal.sum(1).clamp(min=1)


def soft_maximum(q: Tensor, temperature: float) -> Tensor:
    """τ log Σ exp(Q / τ), which is max Q at τ = 0. [B, K] -> [B]"""
    best = q.amax(1)
    return best - temperature * log_softmax(q / temperature).amax(1) if temperature else best


def next_value(q: Tensor, choosing_q: Tensor, mask: Tensor, temperature: float = 0.0) -> Tensor:
    """V = Σ π (Q − τ log π), with π the softmax of `choosing_q` / τ over legal slots. [B, K] -> [B]

    At τ = 0 this is Q at the best legal slot. Choosing by another network than `q` makes it double Q-learning.
    """
    choosing_q = choosing_q.where(mask, MASKED)
    if not temperature:
        return chosen(q, choosing_q.argmax(1))
    log_policy = log_softmax(choosing_q / temperature)
    return (probabilities(log_policy) * (q - temperature * log_policy)).where(mask, 0.0).sum(1)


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
