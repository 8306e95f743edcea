"""A log's parts for training, validation and test, and the stretches that are replayed."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from allot.data.seen import DataFile
from allot.data.split import Split, Windowing
from allot.errors import UserError
from allot.problems.cluster.settings import ClusterSettings
from allot.problems.cluster.state import WINDOW_ROW
from allot.problems.source import Source, from_log

if TYPE_CHECKING:
    from allot.problems.cluster.replay import Replay

VALIDATION_SHARE = 0.25  # of the jobs before the test
MOST_TEST_JOBS = 50_000  # unless `test_jobs` is set; a policy takes about ten seconds for so many
STRETCH_JOBS = 8_000  # the most that one replay for tuning or validation has
TUNING_STRETCHES, MOST_VALIDATION_REPLAYS = 8, 12


def source_of(log: Replay, file: DataFile, settings: ClusterSettings) -> Source:
    """Tuning plays varied copies of the log. Validation plays its stretch as it was, and varied copies of that."""
    jobs = len(log.rows)
    test_start = jobs - _test_jobs(jobs, settings)
    split = Split.at(int(test_start * (1 - VALIDATION_SHARE)), test_start, jobs)
    length = max(min(settings.episode_jobs, len(split.training) // 2), 1)
    windowing = Windowing("job", length, shortest=length, in_one_piece=STRETCH_JOBS)
    source = from_log(settings, tuple(settings.levels), file, log.jobs.identity(), split, windowing)

    spread = np.linspace(0, len(source.tuning) - 1, TUNING_STRETCHES * bool(len(source.tuning))).astype(int)
    validation = _varied(source.validation.repeat(min(settings.validation_instances, MOST_VALIDATION_REPLAYS)))
    validation["randomised"][:1] = False
    return replace(source, tuning=_varied(source.tuning[spread]), validation=validation)


def _test_jobs(jobs: int, settings: ClusterSettings) -> int:
    if settings.test_jobs and settings.test_jobs > jobs:
        raise UserError(f"env.test_jobs={settings.test_jobs} is more than the log's {jobs:,} usable jobs.")
    if settings.test_jobs:
        return settings.test_jobs
    if settings.test_share is None:  # as for a policy of format 1, whose split says which jobs it has seen
        return min(max(12 * settings.episode_jobs, int(0.15 * jobs)), jobs // 3)
    return min(jobs - int((1 - settings.test_share) * jobs), MOST_TEST_JOBS)


def _varied(tickets: np.ndarray) -> np.ndarray:
    tickets["randomised"], tickets["salt"] = True, np.arange(len(tickets)) << 32
    return tickets


def window_rows(source: Source) -> np.ndarray:
    """Until `note_left_over`, each begins on an empty pool."""
    assert source.windows is not None
    starts, stops = source.windows.starts, source.windows.stops
    rows = np.zeros(len(starts), WINDOW_ROW)
    rows["first_job"], rows["jobs"], rows["first_left_over"] = starts, stops - starts, starts
    rows["for_training"][source.windows.training] = True
    rows["is_judged"][source.windows.validation.start :] = True
    return rows


def note_left_over(windows: np.ndarray, log: np.ndarray) -> None:
    """For each window, the earlier jobs that have not ended when it opens, by their starts under today's way."""
    ends, opens = log["start_today"] + log["run"], log["submit"][windows["first_job"]]
    windows["first_left_over"] = np.maximum.accumulate(ends).searchsorted(opens, side="right")
    windows["left_over"] = windows["first_job"] - np.sort(ends).searchsorted(opens, side="right")
