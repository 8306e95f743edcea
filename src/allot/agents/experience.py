"""The latest steps of every lane, in a ring. It is PPO's rollout and DQN's replay.

Each observation is stored once: the one after step t is simply the one at t + 1.
"""

from typing import Any

import numpy as np
import torch
from numba import njit

from allot.compiling import compiled
from allot.envs.interface import Observation, Outcome, Spec
from allot.errors import NotFiniteError, UserError
from allot.networks.packing import Packed, legal_rows
from allot.runs.tensor_files import restore, snapshot

MOST_BYTES = 16 * 2**30


class Experience:
    """Arrays are [T, B], and step t lies at `t % T`. The observation at `time` awaits its action."""

    def __init__(self, spec: Spec, lanes: int, length: int, memory_width: int) -> None:
        shape = (length, lanes)
        step_bytes = spec.context * (1 if spec.byte_context else 4) + spec.slots + 4 * memory_width
        if length * lanes * step_bytes > MOST_BYTES:
            raise UserError(
                f"Keeping {length * lanes:,} steps of {step_bytes:,} bytes is over the limit of 16 GB. "
                "Lower agent.replay, agent.rollout or agent.envs."
            )
        self.length, self.lanes = shape
        self.time = 0
        self.context = np.zeros((*shape, spec.context), np.uint8 if spec.byte_context else np.float32)
        self.mask = np.zeros((*shape, spec.slots), np.bool_)
        self.first = np.zeros(shape, np.bool_)
        self.memory = np.zeros((*shape, memory_width), np.float32)  # before the step
        self.action = np.zeros(shape, np.int64)
        self.reward = np.zeros(shape, np.float32)
        self.terminated = np.zeros(shape, np.bool_)
        self.closing = np.zeros(shape, np.bool_)
        # Only legal candidates are kept, in a ring of their own that grows as needed. Row r lies at `r % len(rows)`.
        self._rows = np.zeros((int(spec.features > 0), spec.features), np.float32)
        self._row_offsets = np.zeros((length, lanes + 1), np.int64)

    @property
    def oldest(self) -> int:
        return max(self.time + 1 - self.length, 0)

    def observe(self, observation: Observation, first: np.ndarray, memory: np.ndarray) -> np.ndarray:
        """Store what is seen at `time`, and return its legal rows."""
        now, rows = self.time % self.length, legal_rows(observation)
        for field, values in (("observation's context", observation.context), ("observation's candidates", rows)):
            if not np.isfinite(values).all():
                raise NotFiniteError(field)
        self.context[now], self.mask[now], self.first[now] = observation.context, observation.mask, first
        self.memory[now] = memory
        if self._rows.size:
            start = self._row_offsets[(self.time - 1) % self.length, -1] if self.time else 0
            self._row_offsets[now, 0] = start
            self._row_offsets[now, 1:] = start + observation.mask.sum(1).cumsum()
            self._make_room(start, len(rows))
            _write_ring(self._rows, start, rows)
        return rows

    def record(self, action: np.ndarray, closing: np.ndarray, outcome: Outcome) -> None:
        """Complete the step at `time`, and move on."""
        now = self.time % self.length
        self.action[now], self.closing[now] = action, closing
        self.reward[now], self.terminated[now] = outcome.shaped_reward, outcome.terminated
        if not np.isfinite(self.reward[now]).all():
            raise NotFiniteError("reward")
        self.time += 1

    def cells(self, times: np.ndarray, lanes: np.ndarray) -> np.ndarray:
        """Where steps lie in the flattened [T × B] arrays."""
        return times % self.length * self.lanes + lanes

    def observations(self, cells: np.ndarray, device: torch.device) -> Packed:
        cells = cells.ravel()
        rows = _gather_rows(self._rows, self._row_offsets, cells) if self._rows.size else self._rows
        return Packed.of(pick(self.context, cells), pick(self.mask, cells), rows, device)

    def _make_room(self, start: int, count: int) -> None:
        oldest_row = self._row_offsets[self.oldest % self.length, 0]
        needed = start + count - oldest_row
        if needed > len(self._rows):
            steps_held = self.time + 1 - self.oldest
            expected = needed * min(self.length / steps_held, 4)
            self._rows = _regrown(self._rows, int(expected * 1.1), oldest_row, start)

    def _arrays(self) -> list[np.ndarray]:
        steps = [self.context, self.mask, self.first, self.memory, self.action, self.reward, self.terminated]
        return [array[: self.time + 1] for array in (*steps, self.closing, self._row_offsets)]

    def state_dict(self) -> dict[str, Any]:
        return {"time": self.time, "arrays": snapshot(self._arrays()), "rows": torch.from_numpy(self._rows)}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.time, self._rows = state["time"], state["rows"].numpy()
        restore(self._arrays(), state["arrays"])


def pick(array: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """The entries of a [T, B, ...] array at `cells`."""
    return array.reshape(array.shape[0] * array.shape[1], *array.shape[2:]).take(cells, axis=0)


@compiled(nogil=True)
def _write_ring(ring: np.ndarray, start: int, rows: np.ndarray) -> None:
    for index in range(len(rows)):
        _copy(rows[index], ring[(start + index) % len(ring)])


@compiled(nogil=True)
def _regrown(ring: np.ndarray, size: int, start: int, stop: int) -> np.ndarray:
    grown = np.zeros((size, ring.shape[1]), ring.dtype)
    for row in range(start, stop):
        _copy(ring[row % len(ring)], grown[row % size])
    return grown


@compiled(nogil=True)
def _gather_rows(ring: np.ndarray, row_offsets: np.ndarray, cells: np.ndarray) -> np.ndarray:
    bounds = row_offsets.ravel()
    starts = cells + cells // (row_offsets.shape[1] - 1)  # each step has one more offset than lanes
    rows = np.empty(((bounds[starts + 1] - bounds[starts]).sum(), ring.shape[1]), ring.dtype)
    filled = 0
    for start in starts:
        source = bounds[start] % len(ring)
        for _ in range(bounds[start + 1] - bounds[start]):
            _copy(ring[source], rows[filled])
            filled, source = filled + 1, source + 1 if source + 1 < len(ring) else 0
    return rows


@njit(inline="always")
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    for index in range(len(source)):  # several times faster than Numba's slice assignment
        target[index] = source[index]
