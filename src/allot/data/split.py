"""Splitting a file into training, validation and test parts, and cutting a log's parts into episodes."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

TUNING_SHARE = 0.6  # of the training part in one unbroken stretch, so that stretches begin at different loads
type Pieces = tuple[np.ndarray, np.ndarray]  # starts and stops


class Split(NamedTuple):
    """Three ranges that follow one another, over instances, jobs or steps of time."""

    training: range
    validation: range
    test: range

    @classmethod
    def at(cls, validation_start: int, test_start: int, count: int) -> Self:
        return cls(range(validation_start), range(validation_start, test_start), range(test_start, count))

    @classmethod
    def in_order(cls, count: int) -> Self:
        """The first 60% for training, the next 20% for validation and the rest for test; all empty below three."""
        return cls.at(count * 3 // 5, count * 4 // 5, count) if count >= 3 else cls.at(0, 0, 0)


class Windowing(NamedTuple):
    """How a log is cut into episodes. Its positions are jobs or steps of time."""

    noun: str  # what a position is
    length: int  # of a window
    shortest: int = 1  # of a training window, where the training part's end cuts it short
    most_training: int | None = None  # with more windows, their starts are spaced out
    in_one_piece: int | None = None  # if set, scoring is unbroken; tuning and validation take up to so many positions


class Windows(NamedTuple):
    """Window k runs from `starts[k]` to before `stops[k]`. The ranges pick windows."""

    starts: np.ndarray
    stops: np.ndarray
    split: Split
    training: range
    tuning: range
    validation: range
    test: range
    unseen: range  # each position that no earlier run has seen, once
    whole: range  # the log as one window

    def positions_in(self, keys: range) -> int:
        return int((self.stops[keys] - self.starts[keys]).sum())


def cut_into_windows(count: int, split: Split, windowing: Windowing, trained: range, seen: range) -> Windows:
    """Validation keeps out of the stretch that earlier runs trained on, and the test out of all that they saw."""
    length = windowing.length
    validation = _outside(split.validation, trained, length)
    test = _outside(split.test, seen, length)
    unseen = _outside(range(count), seen, length)
    training = _training_windows(split.training, windowing)
    if longest := windowing.in_one_piece:
        tuning = (
            _sliding(split.training, min(longest, math.ceil(TUNING_SHARE * len(split.training))))
            if split.training
            else _joined([])
        )
        scored = [_last(validation, longest), _last(test, count), _last(unseen, count)]
    else:
        tuning = _joined([])
        scored = [_joined([_end_to_end(each, length) for each in part]) for part in (validation, test, unseen)]
    parts = training, tuning, *scored, _end_to_end(range(count), count)
    bounds = np.cumsum([0, *(len(starts) for starts, _ in parts)]).tolist()
    training_keys, tuning_keys, *others = (range(start, stop) for start, stop in pairwise(bounds))
    return Windows(*_joined(parts), split, training_keys, tuning_keys or training_keys, *others)


def _outside(part: range, taken: range, length: int) -> list[range]:
    """What is left of a part. A scrap beside a longer stretch goes too, since every window counts alike in a mean."""
    if not taken:
        return [part] if part else []
    before = range(part.start, min(part.stop, taken.start))
    after = range(max(part.start, taken.stop), part.stop)
    enough = min(length // 2, max(len(before), len(after)))
    return [stretch for stretch in (before, after) if stretch and len(stretch) >= enough]


def _training_windows(part: range, windowing: Windowing) -> Pieces:
    stride = len(part) // windowing.most_training + 1 if windowing.most_training else 1
    starts = np.arange(part.start, part.stop - windowing.shortest + 1, stride)
    return starts, np.minimum(starts + windowing.length, part.stop)


def _sliding(part: range, length: int) -> Pieces:
    starts = np.arange(part.start, part.stop - length + 1)
    return starts, starts + length


def _end_to_end(part: range, longest: int) -> Pieces:
    """Of equal length to within one, so that none is a short remainder."""
    count = -(-len(part) // longest)
    bounds = part.start + np.arange(count + 1) * len(part) // max(count, 1)
    return bounds[:-1], bounds[1:]


def _last(stretches: Sequence[range], longest: int) -> Pieces:
    return _end_to_end(stretches[-1][-longest:], longest) if stretches else _joined([])


def _joined(parts: Sequence[Pieces]) -> Pieces:
    nothing = np.zeros(0, np.int64)
    starts, stops = zip((nothing, nothing), *parts, strict=True)
    return np.concatenate(starts), np.concatenate(stops)
