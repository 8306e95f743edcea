"""A policy as an ONNX model. The graph is traced from the network's own `forward`, so no network is written twice."""

import json
import logging
import warnings
from typing import Any, NamedTuple

import torch
from onnx_ir.passes.common import ClearMetadataAndDocStringPass
from torch import Tensor, nn

from allot.envs.spaces import MASK
from allot.errors import UserError
from allot.networks.network import Scorer
from allot.networks.packing import MASKED
from allot.networks.policy import Policy

OPSET = 18
MOST_BYTES = 2 * 10**9  # of weights: an ONNX file ends at 2 GiB


class Padded(NamedTuple):
    """`Packed` with a row for every slot, so that no shape depends on the data. Illegal rows hold zeros."""

    context: Tensor
    mask: Tensor
    rows: Tensor  # [B × K, F]

    def mean(self, rows: Tensor) -> Tensor:
        legal = self.mask.unsqueeze(2)
        return rows.unflatten(0, self.mask.shape).where(legal, 0).sum(1) / legal.float().sum(1).clamp(min=1)

    def spread(self, lanes: Tensor) -> Tensor:
        return lanes.unsqueeze(1).repeat(1, self.mask.shape[1], 1).flatten(0, 1)

    def unpack(self, scores: Tensor) -> Tensor:
        return scores.view(self.mask.shape).where(self.mask, MASKED)


class OneStep(nn.Module):
    """The model's interface. It has no `first`: a caller starts an episode with a memory of zeros."""

    def __init__(self, network: Scorer) -> None:
        super().__init__()
        self.network = network
        self.outputs = ["action", "scores", "next_memory"] if network.memory_width else ["action", "scores"]

    def example(self) -> dict[str, Tensor]:
        """The inputs that this network has. No free size is 1, which torch would take for a constant."""
        spec, lanes = self.network.spec, 2
        inputs = {
            "context": torch.zeros(lanes, spec.context),
            "candidates": torch.zeros(lanes, 3, spec.features),
            MASK: torch.ones(lanes, 3 if spec.features else spec.slots, dtype=torch.bool),
            "memory": self.network.empty_memory(lanes),
        }
        return {name: tensor for name, tensor in inputs.items() if tensor.numel() or name == "context"}

    def forward(self, inputs: dict[str, Tensor]) -> tuple[Tensor, ...]:
        context, mask = inputs["context"], inputs[MASK]
        rows = inputs["candidates"].where(mask.unsqueeze(2), 0).flatten(0, 1) if "candidates" in inputs else context[:0]
        memory, first = inputs.get("memory", context[:, :0]), mask.new_zeros(1, mask.shape[0])
        scores, _, memory = self.network(Padded(context, mask, rows), memory, first)
        return (scores.argmax(1), scores, memory)[: len(self.outputs)]


def to_onnx(policy: Policy) -> bytes:
    network = policy.network
    if sum(tensor.nbytes for tensor in network.state_dict().values()) > MOST_BYTES:
        raise UserError("This policy has more than 2 GB of weights, which one ONNX file cannot hold.")
    try:
        program = _translated(OneStep(network))
    except RuntimeError as error:
        cause = str(error).strip().partition("\n")[0]
        raise UserError(
            f"torch cannot export {type(network).__name__}: {cause}\nIts `forward` may use tensor operations and the "
            "members of `packed` that docs/extending.md lists, and may not branch on a tensor's values."
        ) from None
    ClearMetadataAndDocStringPass()(program.model)  # stack traces, which name files on this machine
    facts = {"problem": policy.env["name"], "feature_version": policy.feature_version, "step": policy.step}
    names = {"context_names": network.spec.context_names, "feature_names": network.spec.feature_names}
    facts |= {key: json.dumps(listed) for key, listed in names.items() if listed}
    program.model.metadata_props.update({name: str(value) for name, value in facts.items()})
    return program.model_proto.SerializeToString()


@torch.no_grad()
def _translated(step: OneStep) -> Any:
    inputs, lanes, slots = step.example(), torch.export.Dim("lanes"), torch.export.Dim("slots")
    free = {name: {0: lanes} for name in inputs}
    if "candidates" in inputs:
        free["candidates"][1] = free[MASK][1] = slots
    # Only strict tracing keeps `len(tensor)` free.
    traced = torch.export.export(step, (inputs,), dynamic_shapes=(free,), strict=True)
    # Torch remarks on torchvision's absence, on its own deprecated calls, and on axes that share a name.
    logging.getLogger("torch.onnx._internal.exporter._registration").setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"`isinstance\(treespec|# The axis name")
        names: dict[str, Any] = {"input_names": list(inputs), "output_names": step.outputs}
        return torch.onnx.export(traced, dynamic_shapes=(free,), opset_version=OPSET, verbose=False, **names)
