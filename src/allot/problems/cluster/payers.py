"""Who waits longer under the chosen order, and who less: by size, partition, user and account."""

from typing import Any

import numpy as np
import pandas as pd

from allot.data.text import counted, shortened
from allot.metric import Metric
from allot.problems.cluster.replay import Replay
from allot.shown import ShownTable, in_words

MOST_LISTED = 10  # of those who gain, and of those who lose
_WAIT = Metric("wait", is_duration=True)


def who_pays(log: Replay, jobs: dict[str, np.ndarray]) -> tuple[str, list[ShownTable], dict[str, Any]]:
    """A sentence, tables and their figures. `jobs` has the same jobs in today's way, and then in the chosen one."""
    names, (todays, ours) = list(jobs), jobs.values()
    waits = pd.DataFrame({"today": todays["start"] - todays["submit"], "chosen": ours["start"] - ours["submit"]})
    groupings = {"size": _size_classes(ours["size"])}
    if len(log.capacities) > 1:
        groupings["partition"] = np.array(list(log.capacities))[ours["partition"]]
    for label in ("user", "account"):
        if label in log.jobs.labels and (values := log.jobs.labels[label].iloc[ours["row"]]).nunique() > 1:
            groupings[label] = values.replace("", "(none)").to_numpy()
    groups = {label: _mean_waits(waits, members) for label, members in groupings.items()}

    tables, figures = [], {}
    for label, means in groups.items():
        caption = f"Mean waits by {label}."
        if label in ("user", "account"):
            means = means.sort_values("total_change", ascending=False, kind="stable")
            losers, winners = means[means["change"] > 0], means[means["change"] < 0]
            means = pd.concat([losers.head(MOST_LISTED), winners.tail(MOST_LISTED)])
            caption = f"The {label}s who lose most, and those who gain most, by the change in all their waits together."
        tables.append(_waits_table(caption, label, names, means))
        figures[label] = means.rename_axis(label).reset_index().astype({label: str}).to_dict("records")
    return _payers_in_words(waits, groups), tables, figures


def _size_classes(sizes: np.ndarray) -> pd.Categorical:
    tops = 2 ** np.arange(int(np.ceil(np.log2(sizes.max()))) + 1)
    names = [f"{top:,}" if top <= 2 else f"{top // 2 + 1:,} to {min(top, sizes.max()):,}" for top in tops]
    return pd.Categorical.from_codes(tops.searchsorted(sizes), names)


def _mean_waits(waits: pd.DataFrame, members: np.ndarray | pd.Categorical) -> pd.DataFrame:
    grouped = waits.groupby(members, observed=True)
    means = grouped.mean().assign(jobs=grouped.size())
    change = means["chosen"] - means["today"]
    return means.assign(change=change, total_change=change * means["jobs"])


def _waits_table(caption: str, label: str, names: list[str], means: pd.DataFrame) -> ShownTable:
    show = _WAIT.show
    rows = [
        (shortened(str(row.Index)), f"{row.jobs:,}", show(row.today), show(row.chosen), show(row.change, signed=True))
        for row in means.itertuples()
    ]
    return ShownTable(caption, (label, "jobs", *names, "change"), rows)


def _payers_in_words(waits: pd.DataFrame, groups: dict[str, pd.DataFrame]) -> str:
    delay = waits["chosen"] - waits["today"]
    if not (later := delay > 0).any():
        return "No job waits longer."
    parts = [f"{later.mean():.0%} of the jobs wait longer, by {in_words(delay[later].mean())} on average"]
    sizes = groups["size"]
    if sizes["change"].max() > 0:
        parts.append(f"those of size {sizes['change'].idxmax()} lose most, {in_words(sizes['change'].max())} each")
    else:
        parts.append("no size of job loses on average")
    if "user" in groups:
        users = groups["user"]
        parts.append(f"{(users['change'] > 0).sum():,} of {counted(len(users), 'user')} wait longer on average")
    return f"Who pays: {'; '.join(parts)}."
