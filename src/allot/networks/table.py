"""A table of action values, in the place of a network. Its key is the state's buckets."""

import json
import math
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from allot.envs.interface import Spec
from allot.errors import UserError
from allot.networks.network import Output, Scorer
from allot.networks.packing import MASKED, Packed
from allot.settings import Settings

MOST_STATES, MOST_ENTRIES = 2**24, 2**27  # keys are summed in float32, which is exact up to the first


class QTableSettings(Settings):
    table: Literal[True]


class QTable(Scorer):
    q: Tensor  # [states, K]
    seen: Tensor  # [states]
    place_values: Tensor

    def __init__(self, spec: Spec, settings: QTableSettings) -> None:
        super().__init__(spec, settings)
        self.sizes = [len(values) for _, values in spec.buckets]
        if not self.sizes or spec.features:
            raise UserError(
                "A table needs fixed actions and a state in buckets, as env=strategy and Gymnasium's discrete "
                "observations give. For this problem use agent=dqn, ppo or reinforce."
            )
        states = math.prod(self.sizes)
        if states > MOST_STATES or states * spec.slots > MOST_ENTRIES:
            raise UserError(f"{states:,} states of {spec.slots:,} actions are too many for a table. Use agent=dqn.")
        strides = [math.prod(self.sizes[index + 1 :]) for index in range(len(self.sizes))]
        place_values = torch.zeros(spec.context)
        place_values[: sum(self.sizes)] = torch.cat(
            [torch.arange(size) * stride for size, stride in zip(self.sizes, strides, strict=True)]
        )
        self.register_buffer("place_values", place_values, persistent=False)
        self.register_buffer("q", torch.zeros(states, spec.slots))
        self.register_buffer("seen", torch.zeros(states, dtype=torch.bool))

    @property
    def device(self) -> torch.device:
        return self.q.device

    def keys(self, context: Tensor) -> Tensor:
        """[B, C] -> [B]"""
        return (context.float() @ self.place_values).long()

    def forward(self, packed: Packed, memory: Tensor, first: Tensor) -> Output:
        scores = self.q.index_select(0, self.keys(packed.context)).where(packed.mask, MASKED)
        return Output(scores, scores.amax(1), memory)

    def as_json(self) -> bytes:
        """The states that training met, each as its buckets' indices and its action values."""
        keys = np.flatnonzero(self.seen.numpy())
        buckets, values = (
            np.column_stack(np.unravel_index(keys, self.sizes)),
            self.q.numpy()[keys].astype(float).round(4),
        )
        content = {
            "buckets": [{"name": name, "values": values} for name, values in self.spec.buckets],
            "actions": self.spec.actions or list(range(self.spec.slots)),
            "states": [{"buckets": row, "q": q} for row, q in zip(buckets.tolist(), values.tolist(), strict=True)],
        }
        return json.dumps(content, separators=(",", ":")).encode()
