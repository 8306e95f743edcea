"""Observations with only their legal candidates' rows, so that a network's cost follows those and not K."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from allot.compiling import compiled
from allot.envs.interface import Observation

MASKED = -1e9  # the score of an illegal slot; finite, so that a row with no legal slot gives no NaN
_NO_ROWS = (torch.empty(0, 0), *[torch.empty(0, dtype=torch.int64)] * 3)


class Packed(NamedTuple):
    context: Tensor  # [B, C]
    mask: Tensor  # [B, K]
    rows: Tensor  # [N, F] in the order of the mask
    owners: Tensor  # [N] the lane of each row
    places: Tensor  # [N] each row's index in a flattened [B, K]
    offsets: Tensor  # [B + 1] where each lane's rows start

    @classmethod
    def of(cls, context: np.ndarray, mask: np.ndarray, rows: np.ndarray, device: torch.device) -> Packed:
        of_rows = map(torch.from_numpy, (rows, *_layout(mask, len(rows)))) if rows.shape[1] else _NO_ROWS
        tensors = torch.from_numpy(context), torch.from_numpy(mask), *of_rows
        return cls(*(tensors if device.type == "cpu" else (tensor.to(device) for tensor in tensors)))

    def mean(self, rows: Tensor) -> Tensor:
        """[N, H] -> [B, H]"""
        sums = rows.new_zeros(len(self.mask), rows.shape[1]).index_add_(0, self.owners, rows)
        return sums / self.offsets.diff().clamp_(min=1).unsqueeze(1)

    def spread(self, lanes: Tensor) -> Tensor:
        """[B, H] -> [N, H]"""
        return lanes.index_select(0, self.owners)

    def unpack(self, scores: Tensor) -> Tensor:
        """[N] -> [B, K]"""
        return scores.new_full((self.mask.numel(),), MASKED).scatter_(0, self.places, scores).view(self.mask.shape)


def pack(observation: Observation, device: torch.device) -> Packed:
    return Packed.of(observation.context, observation.mask, legal_rows(observation), device)


def legal_rows(observation: Observation) -> np.ndarray:
    lanes, slots, features = observation.candidates.shape
    if not features:
        return np.empty((0, 0), np.float32)
    return observation.candidates.reshape(lanes * slots, features).take(np.flatnonzero(observation.mask), axis=0)


@compiled(nogil=True)
def _layout(mask: np.ndarray, rows: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    lanes, slots = mask.shape
    owners, places, offsets = np.empty(rows, np.int64), np.empty(rows, np.int64), np.zeros(lanes + 1, np.int64)
    row = 0
    for lane in range(lanes):
        for slot in range(slots):
            if mask[lane, slot]:
                owners[row], places[row] = lane, lane * slots + slot
                row += 1
        offsets[lane + 1] = row
    return owners, places, offsets
