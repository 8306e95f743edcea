"""Knobs as an observation and actions. The live tuner and its simulator share this, so a policy fits both.

Slot 0 holds; slots 1 + 2k and 2 + 2k turn knob k one value down and up. A position is an index of a knob's values.
"""

import math

import numpy as np

from allot.envs.interface import Spec
from allot.envs.kernels import ILLEGAL, kernel

HOLD = 0


def knob_spec(signals: list[str], knobs: list[str]) -> Spec:
    actions = ("hold", *(f"{knob}{turn}" for knob in knobs for turn in "-+"))
    return Spec.named([*signals, *knobs], len(actions), actions=actions, signals=tuple(signals))


@kernel
def observe_knobs(
    signals: np.ndarray, positions: np.ndarray, sizes: np.ndarray, context: np.ndarray, moves: np.ndarray
) -> None:
    """Signals such as queues and latencies have long tails, so the policy sees their logarithms."""
    for index, signal in enumerate(signals):
        context[index] = math.copysign(math.log1p(abs(signal)), signal)
    moves[HOLD] = HOLD
    for knob, position in enumerate(positions):
        context[len(signals) + knob] = position / max(sizes[knob] - 1, 1)
        down, up = slot_of(knob, False), slot_of(knob, True)
        moves[down] = down if position > 0 else ILLEGAL
        moves[up] = up if position < sizes[knob] - 1 else ILLEGAL


@kernel
def slot_of(knob: int, up: bool) -> int:
    return 1 + 2 * knob + up


@kernel
def turn(positions: np.ndarray, slot: int) -> None:
    if slot > HOLD:
        positions[(slot - 1) // 2] += 1 if slot % 2 == 0 else -1


def slot_between(here: tuple[int, ...], there: tuple[int, ...]) -> int:
    """For settings that are one value of one knob apart."""
    knob = next(knob for knob in range(len(here)) if here[knob] != there[knob])
    return slot_of(knob, there[knob] > here[knob])
