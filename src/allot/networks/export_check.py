"""Running an exported model in onnxruntime beside the network that it came from."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from onnxruntime import InferenceSession

from allot.envs.interface import Observation
from allot.envs.spaces import MASK
from allot.errors import UserError
from allot.networks.network import Scorer
from allot.networks.packing import pack

SIZES = ((1, 1), (3, 300), (32, 7))  # lanes, and slots where their number is free
STEPS = 4  # at each size, with the memory carried along
TOLERANCE = 1e-4  # as a share of a lane's largest value, or of 1 if that is more


class Checked(NamedTuple):
    inputs: dict[str, list[str | int]]  # each one's shape
    outputs: dict[str, list[str | int]]
    observations: int
    largest_error: float


def check_export(model: bytes, network: Scorer) -> Checked:
    session = InferenceSession(model, providers=["CPUExecutionProvider"])
    errors = np.concatenate(list(_errors(session, network)))
    if not errors.max() <= TOLERANCE:
        raise UserError(
            f"The exported model differs from the policy by {errors.max():.2g}, so it was not written. "
            "A network must be deterministic, and may combine rows only through `packed`."
        )
    inputs, outputs = ({end.name: end.shape for end in ends} for ends in (session.get_inputs(), session.get_outputs()))
    return Checked(inputs, outputs, len(errors), float(errors.max()))


def _errors(session: InferenceSession, network: Scorer) -> Iterator[np.ndarray]:
    """One for each observation."""
    rng, names = np.random.default_rng(0), [end.name for end in session.get_inputs()]
    for lanes, slots in SIZES:
        memory, first = network.empty_memory(lanes), torch.zeros(1, lanes, dtype=torch.bool)
        models_memory = memory.numpy()
        for _ in range(STEPS):
            context, candidates, mask = observation = _random_observation(network, lanes, slots, rng)
            with torch.inference_mode():
                scores, _, memory = network(pack(observation, network.device), memory, first)
            inputs = {"context": context, "candidates": candidates, MASK: mask, "memory": models_memory}
            actions, models_scores, *rest = session.run(None, {name: inputs[name] for name in names})
            models_memory = rest[0] if rest else models_memory

            # Scores may tie, so the model's action need only be as good as the best.
            expected = np.column_stack([scores, memory, scores.amax(1)])
            found = np.column_stack([models_scores, models_memory, scores[range(lanes), actions]])
            scale = np.abs(scores.numpy()).max(1, where=mask, initial=1)
            yield np.abs(found - expected).max(1) / scale


def _random_observation(network: Scorer, lanes: int, slots: int, rng: np.random.Generator) -> Observation:
    """Illegal rows hold NaN, which shows if they reach a score."""
    spec = network.spec
    mask = rng.random((lanes, slots if spec.features else spec.slots)) < 0.5
    mask[range(lanes), rng.integers(mask.shape[1], size=lanes)] = True
    candidates = rng.standard_normal((*mask.shape, spec.features), np.float32)
    candidates[~mask] = np.nan

    context = rng.standard_normal((lanes, spec.context), np.float32)
    if network.normaliser is not None:  # or else its clamp would hide most differences
        context = context * network.normaliser.deviation().numpy() + network.normaliser.mean.numpy()
    else:
        context *= spec.image_peak
    if spec.buckets:
        groups = [np.arange(len(values)) == rng.integers(len(values), size=(lanes, 1)) for _, values in spec.buckets]
        one_hots = np.hstack(groups)
        context[:, : one_hots.shape[1]] = one_hots
    return Observation(context, candidates, mask)
