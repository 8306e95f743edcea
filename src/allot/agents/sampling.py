"""Drawing legal actions from scores."""

import math

import numpy as np

from allot.compiling import compiled

NO_LEGAL_ACTION = -1


@compiled(nogil=True)
def sample_actions(
    scores: np.ndarray, mask: np.ndarray, temperature: float, epsilon: float, draws: np.ndarray
) -> np.ndarray:
    """With probability ε any legal slot; otherwise the softmax of scores / τ, or the best slot at τ = 0.

    scores and mask are [B, K], and draws [B, 2] uniform.
    """
    lanes, slots = scores.shape
    actions, cumulative = np.full(lanes, NO_LEGAL_ACTION), np.empty(slots)
    for lane in range(lanes):
        best = NO_LEGAL_ACTION
        for slot in range(slots):
            if mask[lane, slot] and (best == NO_LEGAL_ACTION or scores[lane, slot] > scores[lane, best]):
                best = slot
        actions[lane], explore = best, draws[lane, 0] < epsilon
        if best == NO_LEGAL_ACTION or not (explore or temperature):
            continue
        total = 0.0
        for slot in range(slots):
            if mask[lane, slot]:
                total += 1.0 if explore else math.exp((scores[lane, slot] - scores[lane, best]) / temperature)
            cumulative[slot] = total
        for slot in range(slots):
            if cumulative[slot] > draws[lane, 1] * total:
                actions[lane] = slot
                break
    return actions
