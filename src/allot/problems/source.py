"""Where a problem's instances come from, a generator or a file, and which are for training, validation and test."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from allot.data.seen import DataFile, Exposure, Identity, seen_records
from allot.data.split import Split, Windowing, Windows, cut_into_windows
from allot.envs.simulated import tickets_for
from allot.problems.settings import ProblemSettings

# Seeds of generated instances. They depend on no run's `seed`, and the three never meet.
VALIDATION_SEEDS = range(2**30)
TEST_SEEDS = range(2**30, 2**31)
TRAINING_SEEDS = range(2**31, 2**52)
TUNING_INSTANCES = 512
FILE_LEVEL = "data"  # follows the generator's levels


class Sample(NamedTuple):
    """Instances that are scored together."""

    tickets: np.ndarray
    notes: tuple[str, ...] = ()  # what the user must know of this choice
    consecutive: bool = False  # stretches of one log, whose scores are not independent
    in_one_piece: bool = False  # a single, unbroken stretch of a log


@dataclass(frozen=True)
class Source:
    levels: tuple[str, ...]
    level: int | None  # the one that is judged; None for all alike
    training_keys: tuple[range, ...]  # for each level
    tuning: np.ndarray  # training instances, for the rules' parameters
    validation: np.ndarray
    test: Sample
    unseen: Sample  # all of the file that no inherited policy has seen; without a file, the test
    planned: np.ndarray  # all of the file, as `solve` plays it
    exposures: tuple[Exposure, ...]  # what a policy will have seen once it is trained here
    file: DataFile | None = None
    windows: Windows | None = None  # of a log; a ticket's key picks one
    seen_before: int = 0  # how many of the file's records an inherited policy has seen

    @property
    def data_hash(self) -> str | None:
        return self.file and self.file.digest.sha256

    @property
    def is_large_enough(self) -> bool:
        """To tune, choose and judge on."""
        fewest = 1 if self.test.in_one_piece else 2
        return len(self.tuning) > 0 and min(len(self.validation), len(self.test.tickets)) >= fewest

    @property
    def scored_tickets(self) -> tuple[np.ndarray, ...]:
        """Every list of tickets above, for a problem that must mark them all."""
        return self.tuning, self.validation, self.test.tickets, self.unseen.tickets, self.planned


def generated(settings: ProblemSettings, levels: Sequence[str] = ("default",), level: str | None = None) -> Source:
    """An instance is a level and a seed. With no `level`, all levels are judged alike."""
    index = levels.index(level) if level is not None else 0 if len(levels) == 1 else None

    def tickets(seeds: range) -> np.ndarray:
        return tickets_for(seeds, np.array(seeds) % len(levels) if index is None else index)

    test = Sample(tickets(TEST_SEEDS[: settings.test_instances]))
    return Source(
        levels=tuple(levels),
        level=index,
        training_keys=(TRAINING_SEEDS,) * len(levels),
        tuning=tickets(TRAINING_SEEDS[:TUNING_INSTANCES]),
        validation=tickets(VALIDATION_SEEDS[: settings.validation_instances]),
        test=test,
        unseen=test,
        planned=test.tickets,
        exposures=settings.inherited.exposures,
    )


def from_instances(
    settings: ProblemSettings,
    levels: Sequence[str],
    file: DataFile,
    identity: Identity,
    noun: str = "instance",
    keys: np.ndarray | None = None,
) -> Source:
    """Separate instances, split in the order of their keys. `keys` says which instance each record belongs to."""
    keys = np.arange(len(identity.places)) if keys is None else keys
    in_file_order = keys[np.sort(np.unique(keys, return_index=True)[1])]
    split, inherited = Split.in_order(len(in_file_order)), settings.inherited.exposures
    own = _exposure(file, identity, keys, split)

    def without(candidates: range | np.ndarray, exposures: Sequence[Exposure]) -> np.ndarray:
        seen = keys[seen_records(file, identity, exposures)]
        return np.array(candidates, np.int64)[~np.isin(candidates, seen)]

    validation = without(split.validation, [exposure.training_part() for exposure in inherited])
    test = without(split.test, [*inherited, own])  # a file may hold copies of an instance
    unseen = without(in_file_order, inherited)
    level = len(levels)
    return Source(
        levels=(*levels, FILE_LEVEL),
        level=level,
        training_keys=(*[TRAINING_SEEDS] * level, split.training),
        tuning=tickets_for(_spread_over(split.training, TUNING_INSTANCES), level),
        validation=tickets_for(_spread_over(validation, settings.validation_instances), level),
        test=Sample(
            tickets_for(_spread_over(test, settings.test_instances), level),
            _on_seen(len(test), len(split.test), f"test {noun}s"),
        ),
        unseen=Sample(tickets_for(unseen, level), _on_seen(len(unseen), len(in_file_order), f"{noun}s of this file")),
        planned=tickets_for(in_file_order, level),
        exposures=_with(inherited, own),
        file=file,
        seen_before=len(in_file_order) - len(unseen),
    )


def from_log(
    settings: ProblemSettings,
    levels: Sequence[str],
    file: DataFile,
    identity: Identity,
    split: Split,
    windowing: Windowing,
    positions: np.ndarray | None = None,
) -> Source:
    """Windows of a log. `positions` puts each record on the log's time line; by default it is a position itself."""
    positions = np.arange(len(identity.places)) if positions is None else positions
    count, inherited, level = int(positions.max()) + 1, settings.inherited.exposures, len(levels)

    def stretch(exposures: Sequence[Exposure]) -> range:
        """From the first seen record to the last. Those between met the same load, even if a filter hid them."""
        seen = positions[seen_records(file, identity, exposures)]
        return range(seen.min(), seen.max() + 1) if len(seen) else range(0)

    def sample(keys: range | np.ndarray, notes: tuple[str, ...]) -> Sample:
        return Sample(tickets_for(keys, level), notes, consecutive=True, in_one_piece=bool(windowing.in_one_piece))

    seen = stretch(inherited)
    windows = cut_into_windows(count, split, windowing, stretch([each.training_part() for each in inherited]), seen)
    plural = f"{windowing.noun}s"
    test_notes = (
        f"The test is the last {len(split.test):,} {plural} of the log, which training never sees.",
        *_on_seen(windows.positions_in(windows.test), len(split.test), f"test {plural}"),
    )
    unseen_notes = _on_seen(windows.positions_in(windows.unseen), count, f"{plural} of this file")
    return Source(
        levels=(*levels, FILE_LEVEL),
        level=level,
        training_keys=(*[TRAINING_SEEDS] * level, windows.training),
        tuning=tickets_for(_spread_over(windows.tuning, TUNING_INSTANCES), level),
        validation=tickets_for(_spread_over(windows.validation, settings.validation_instances), level),
        test=sample(_spread_over(windows.test, settings.test_instances), test_notes),
        unseen=sample(windows.unseen, unseen_notes),
        planned=tickets_for(windows.whole, level),
        exposures=_with(inherited, _exposure(file, identity, positions, split)),
        file=file,
        windows=windows,
        seen_before=len(seen),
    )


def _exposure(file: DataFile, identity: Identity, positions: np.ndarray, split: Split) -> Exposure:
    return Exposure.to(file, identity, seen=positions < split.test.start, trained=positions < split.training.stop)


def _with(exposures: tuple[Exposure, ...], new: Exposure) -> tuple[Exposure, ...]:
    return exposures if any(new.same_as(each) for each in exposures) else (*exposures, new)


def _on_seen(kept: int, total: int, what: str) -> tuple[str, ...]:
    note = (
        f"Only {kept:,} of the {total:,} {what} are scored. The other {total - kept:,} are left out, "
        "because the policy was trained or validated on them, or on copies of them."
    )
    return (note,) if kept < total else ()


def _spread_over(keys: range | np.ndarray, most: int) -> np.ndarray:
    """At most `most` of the keys, evenly spaced."""
    if not len(keys):
        return np.zeros(0, np.int64)
    first = keys[0]  # ties round to even, so the count starts from the first key
    places = np.linspace(first, first + len(keys) - 1, min(most, len(keys))).round().astype(np.int64) - first
    return np.asarray(keys)[places]
