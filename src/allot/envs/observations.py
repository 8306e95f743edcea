"""Observations as users hold them, made into the checked batch that a policy reads."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from allot.envs.interface import Observation, Spec
from allot.envs.spaces import MASK
from allot.errors import UserError

OTHERS = "For another Gymnasium environment's observations, use allot.networks.player.Player."


def as_batch(given: Any, spec: Spec) -> tuple[Observation, bool]:
    """Also says whether it was a single observation. A bare array is a context in which every action is legal."""
    context: Any
    candidates: Any
    mask: Any
    if isinstance(given, Observation):
        context, candidates, mask = given
    elif isinstance(given, Mapping):
        context, candidates, mask = given.get("context"), given.get("candidates"), given.get(MASK)
    else:
        context, candidates, mask = given, None, None
    if context is None or (spec.features and (candidates is None or mask is None)):
        needed = f"context, candidates and {MASK}" if spec.features else f"context and {MASK}"
        raise UserError(f"This policy reads a dict of {needed}. {OTHERS}")
    context = np.array(context, np.float32)
    if context.ndim > 2 or context.shape[-1:] != (spec.context,):
        raise UserError(f"The context has shape {context.shape}, not [{spec.context}] or [B, {spec.context}]. {OTHERS}")

    lanes = context.shape[:-1]
    mask = np.ones((*lanes, spec.slots), np.bool_) if mask is None else np.array(mask, np.bool_, ndmin=1)
    slots = mask.shape[-1] if spec.features else spec.slots
    candidates = np.array(candidates if spec.features else np.zeros((*lanes, slots, 0)), np.float32)
    for name, array, shape in (MASK, mask, (*lanes, slots)), ("candidates", candidates, (*lanes, slots, spec.features)):
        if array.shape != shape:
            raise UserError(f"The observation's {name} has shape {array.shape}; this policy needs {shape}.")
    if not (np.isfinite(context).all() and np.isfinite(candidates[mask]).all()):
        raise UserError("The observation holds a NaN or an infinity.")
    return Observation(*(array if lanes else array[None] for array in (context, candidates, mask))), not lanes
