"""Keeping the jobs of one partition, cluster or other group, as `env.where` asks."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from allot.data.batch_jobs import POOL_LABELS, BatchJobs
from allot.data.tables import Column
from allot.data.text import folded, name_key, shortened
from allot.errors import UserError
from allot.settings import nearest

_VALUES_LISTED = 20


def rows_not_wanted(path: Path, jobs: BatchJobs, where: Mapping[str, str | list[str]]) -> dict[str, np.ndarray]:
    """For each condition, the rows that fail it."""
    failing = {}
    for name, wanted in where.items():
        if (column := jobs.labels.get(name_key(name))) is None:
            raise UserError(
                f"env.where: {path} has no column {name}.{nearest(name, jobs.label_names)} "
                f"It has {shortened(', '.join(jobs.label_names), 400)}."
            )
        existing = column.cells.unique().tolist()
        asked = [wanted] if isinstance(wanted, str) else wanted
        values = [found for value in asked for found in _spellings(column, existing, value)]
        reason = f"{column.name} is not {shortened(' or '.join(values))} (env.where)"
        failing[reason] = ~column.cells.isin(values).to_numpy()
    return failing


def mixed_pools(jobs: BatchJobs, rows: np.ndarray, filtered: Iterable[str]) -> list[str]:
    """A warning for each column that nobody filtered by and that spreads the rows over several pools."""
    unfiltered = set(map(name_key, POOL_LABELS)) - set(map(name_key, filtered))
    notes = []
    for key, column in jobs.labels.items():
        if key in unfiltered and len(counts := column.cells[rows & column.present()].value_counts()) > 1:
            notes.append(
                f"Jobs of {len(counts):,} values of {column.name} share one pool here: {_listed(counts)}. "
                f"If they ran on separate machines, keep one, as in env.where={key}:{shortened(counts.index[0])}."
            )
    return notes


def _spellings(column: Column, existing: list[str], value: str) -> list[str]:
    """How the column writes the value."""
    # Slurm adds who cancelled to a state, as in CANCELLED by 1004.
    if found := [text for text in existing if text == value or text.startswith(f"{value} by ")]:
        return found
    # The command line turns an id such as 11e5 into the number 1100000.0.
    found = [text for text in existing if folded(text) == folded(value) or _same_number(text, value)]
    if len(found) == 1:
        return found
    complaint = f"may mean {shortened(' or '.join(found))}; put it in quotation marks" if found else "matches no job"
    raise UserError(
        f"env.where: {column.name}={shortened(value)} {complaint}. "
        f"The values in {column.path} are: {_listed(column.cells.value_counts())}."
    )


def _same_number(one: str, other: str) -> bool:
    try:
        return float(one) == float(other)
    except ValueError:
        return False


def _listed(counts: pd.Series) -> str:
    shown = [f"{shortened(value) or 'empty'} ({count:,})" for value, count in counts.iloc[:_VALUES_LISTED].items()]
    return ", ".join(shown) + (f" and {len(counts) - len(shown):,} more" if len(counts) > len(shown) else "")
