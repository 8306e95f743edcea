"""Columns that sort jobs into groups, such as their partition, and keeping the groups that `env.where` asks for."""

from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from allot.data.columns import Column
from allot.data.jobs import Jobs
from allot.data.sheets import Sheet
from allot.data.tables import only_one
from allot.data.text import folded, name_key, shortened, typed
from allot.errors import UserError
from allot.settings import nearest

LABEL_NAMES = {
    "user": ("user", "user_name", "user_id", "uid", "owner"),
    "account": ("account", "project", "group"),
    "partition": ("partition",),
    "cluster": ("cluster", "vc", "virtual_cluster"),
}
POOL_LABELS = ("cluster", "partition")  # their values often stand for separate machines
_VALUES_LISTED = 20

Where = Mapping[str, str | list[str]]


def read_labels(sheet: Sheet) -> dict[str, pd.Series]:
    """Each series is named after its column, and is empty where a job has no value."""
    labels = {}
    for label, names in LABEL_NAMES.items():
        if positions := [position for name in names for position in sheet.positions(name)]:
            column = sheet.column(positions[0])
            labels[label] = column.cells.where(column.present(), "").rename(column.name)
    return labels


def rows_not_wanted(sheet: Sheet, where: Where) -> dict[str, np.ndarray]:
    """For each condition, the rows that fail it."""
    failing = {}
    for name, wanted in where.items():
        if not (positions := sheet.positions(name)):
            hint = nearest(name, map(typed, sheet.header))
            raise UserError(f"env.where: {sheet.path} has no column {name}.{hint} {sheet.listed_columns()}")
        column = only_one(name, [sheet.column(position) for position in positions])
        asked = [wanted] if isinstance(wanted, str) else wanted
        values = [found for value in asked for found in _spellings(column, value)]
        reason = f"{column.name} is not {shortened(' or '.join(values))} (env.where)"
        failing[reason] = ~column.cells.isin(values).to_numpy()
    return failing


def mixed_pools(jobs: Jobs, filtered: Collection[str]) -> list[str]:
    """A warning for each column that nobody filtered by and that spreads the jobs over several pools."""
    notes = []
    for values in (jobs.labels[label] for label in POOL_LABELS if label in jobs.labels):
        key = name_key(values.name)
        if key not in map(name_key, filtered) and len(counts := values[values != ""].value_counts()) > 1:
            notes.append(
                f"Jobs of {len(counts):,} values of {values.name} share one pool here: {_listed(counts)}. "
                f"If they ran on separate machines, keep one, as in env.where={key}:{shortened(counts.index[0])}."
            )
    return notes


def _spellings(column: Column, value: str) -> list[str]:
    """How the column writes the value."""
    existing = column.cells.unique().tolist()
    # Slurm adds who cancelled to a state, as in CANCELLED by 1004.
    if found := [text for text in existing if text == value or text.startswith(f"{value} by ")]:
        return found
    found = [text for text in existing if folded(text) == folded(value)]
    if len(found) == 1:
        return found
    complaint = f"may mean {shortened(' or '.join(found))}" if found else "matches no job"
    raise UserError(
        f"env.where: {column.name}={shortened(value)} {complaint}. "
        f"The values in {column.path} are: {_listed(column.cells.value_counts())}."
    )


def _listed(counts: pd.Series) -> str:
    shown = [f"{shortened(value) or 'empty'} ({count:,})" for value, count in counts.iloc[:_VALUES_LISTED].items()]
    return ", ".join(shown) + (f" and {len(counts) - len(shown):,} more" if len(counts) > len(shown) else "")
