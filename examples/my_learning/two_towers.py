"""A small network for problems with candidates. A score is the dot product of a candidate's vector and the state's."""

import torch
from torch import nn

from allot.networks.network import Output, Scorer
from allot.settings import Settings


class TwoTowers(Scorer):
    class Settings(Settings):
        width: int

    def __init__(self, spec, settings):
        super().__init__(spec, settings)
        width = settings.width
        self.candidate = nn.Sequential(nn.Linear(spec.features, width), nn.ReLU(), nn.Linear(width, width))
        self.state = nn.Sequential(nn.Linear(spec.context + width, width), nn.ReLU(), nn.Linear(width, width))
        self.value = nn.Linear(width, 1)

    def forward(self, packed, memory, first):
        rows = self.candidate(packed.rows)  # [N, width]: the legal candidates of all lanes
        state = self.state(torch.cat([packed.context, packed.mean(rows)], 1))  # [B, width]
        scores = (rows * packed.spread(state)).sum(1)
        return Output(packed.unpack(scores), self.value(state).squeeze(1), memory)
