"""What a batch system's log says about its jobs, whichever format it came in."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from allot.data.job_logs import LABEL
from allot.data.tables import Column
from allot.data.text import name_key
from allot.data.times import Times

POOL_LABELS = ("cluster", "partition", "vc", "virtual_cluster")  # their values often stand for separate machines
_NO_LIMIT = "(?i:unlimited|partition_limit|invalid|infinite|inf|-1)"


@dataclass(frozen=True)
class BatchJobs:
    """One entry for each row that is a job, in the file's order. Times are in seconds; NaN is no value."""

    ids: pd.Series
    lines: np.ndarray
    submit: Times
    start: np.ndarray  # on the clock of `submit`
    run: np.ndarray
    limit: np.ndarray
    sizes: dict[str, np.ndarray]  # under "gpus" and "processors", as far as the log gives them
    labels: dict[str, Column]  # by the `name_key` of the name asked for
    label_names: list[str]  # all that could have been asked for
    not_jobs: dict[str, np.ndarray]  # rows that repeat another, by reason
    never_started: np.ndarray
    notes: list[str]
    stated_processors: int | None = None


def label_roles(names: Iterable[str]) -> dict[str, list[str]]:
    """Roles for the named columns, and for those that may show that the log covers several pools."""
    return {LABEL + name_key(name): [name] for name in (*POOL_LABELS, *names)}


def labels_among(columns: Mapping[str, Column]) -> dict[str, Column]:
    return {role.removeprefix(LABEL): column for role, column in columns.items() if role.startswith(LABEL)}


def finite_limits(column: Column) -> Column:
    """The column with the words for no limit made empty."""
    return replace(column, cells=column.cells.mask(column.matches(_NO_LIMIT), ""))


def numbered_repeats(ids: pd.Series) -> pd.Series:
    """The second job with the id 7 becomes 7#2."""
    if not (repeated := ids.duplicated()).any():
        return ids
    again = ids[repeated]
    return ids.mask(repeated, again + "#" + (again.groupby(again).cumcount() + 2).astype("str"))
