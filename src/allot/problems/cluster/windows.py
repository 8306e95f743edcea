"""A log cut into episodes: the earlier part for training, the next for validation and the last for the test."""

from typing import NamedTuple

import numpy as np

from allot.errors import UserError
from allot.problems.cluster.state import WINDOW_ROW
from allot.problems.splits import even_pieces

TEST_WINDOWS, TEST_SHARE = 12, 0.15  # whichever is more, unless `test_jobs` is set
VALIDATION_SHARE = 0.25  # of the jobs before the test
MOST_UNBROKEN_JOBS = 20_000  # a policy takes seconds for so many


class Windows(NamedTuple):
    """The ranges pick rows. Training, validation and test share no job."""

    rows: np.ndarray  # WINDOW_ROW
    test_jobs: int
    training: range
    validation: range
    test: range
    everything: range  # each job once
    whole: range  # the log as one window
    unbroken_test: range  # the test as one window, or its last jobs if there are too many
    unbroken_log: range  # likewise


def cut(jobs: int, episode_jobs: int, test_jobs: int | None) -> Windows:
    """Test windows lie end to end, so that their results are paired samples. The others overlap, to make many."""
    if test_jobs is None:
        test_jobs = min(max(TEST_WINDOWS * episode_jobs, int(TEST_SHARE * jobs)), jobs // 3)
    if test_jobs > jobs:
        raise UserError(f"env.test_jobs={test_jobs} is more than the log's {jobs:,} usable jobs.")
    test = range(jobs - test_jobs, jobs)
    training_jobs = int(test.start * (1 - VALIDATION_SHARE))
    parts = (
        _sliding(range(training_jobs), episode_jobs),
        _sliding(range(training_jobs, test.start), episode_jobs),
        even_pieces(test, episode_jobs),
        even_pieces(range(jobs), episode_jobs),
        even_pieces(range(jobs), jobs),
        *(even_pieces(part[-MOST_UNBROKEN_JOBS:], MOST_UNBROKEN_JOBS) for part in (test, range(jobs))),
    )
    starts, stops = (np.concatenate(column) for column in zip(*parts, strict=True))
    rows = np.zeros(len(starts), WINDOW_ROW)
    rows["first_job"], rows["jobs"] = starts, stops - starts
    ends = np.cumsum([0, *(len(part[0]) for part in parts)]).tolist()
    return Windows(rows, test_jobs, *map(range, ends, ends[1:]))


def _sliding(part: range, episode_jobs: int) -> tuple[np.ndarray, np.ndarray]:
    starts = np.arange(part.start, part.stop - episode_jobs + 1)
    return starts, starts + episode_jobs
