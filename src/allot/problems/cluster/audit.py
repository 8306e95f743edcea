"""What an administrator asks of a recommendation: is the replay true, who pays, and does it hold in Slurm?"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from allot.data.text import counted, shortened
from allot.metric import Guard, Metric
from allot.problems.cluster.measures import METRICS, measure
from allot.problems.cluster.replay import Replay
from allot.problems.cluster.state import DAY, SHORT_RUN, WEEK
from allot.problems.protocols import Parts
from allot.shown import ShownTable, in_words, spoken

FEWEST_PARTS = 8
LEAST_LOGGED = 0.9  # of the jobs must have a start, for the row of what happened
FAR_APART, NEGLIGIBLE_WAIT = 1.5, 60.0  # times, and seconds
MOST_LISTED = 10  # of those who gain, and of those who lose
AS_IT_HAPPENED = "as it happened"
_MEAN_WAIT = next(metric for metric in METRICS if metric.name == "mean_wait")

Measured = dict[str, float]


def measured(jobs: np.ndarray, capacities: np.ndarray) -> Measured:
    values = np.zeros(len(METRICS))
    measure(jobs, capacities, np.zeros(len(jobs)), values)
    return {metric.name: float(value) for metric, value in zip(METRICS, values, strict=True) if not np.isnan(value)}


def weeks(log: Replay, jobs: np.ndarray, by_slowdown: bool, most: int) -> Parts:
    """A short replay is cut into equal numbers of jobs instead, and a very long one into runs of weeks."""
    waits = jobs["start"] - jobs["submit"]
    values = np.maximum((waits + jobs["run"]) / np.maximum(jobs["run"], SHORT_RUN), 1) if by_slowdown else waits
    numbers = np.unique((jobs["submit"] - jobs["submit"][0]) // WEEK, return_inverse=True)[1]
    noun = "week"
    if not FEWEST_PARTS <= numbers.max() + 1 <= most:
        count = min(max(int(numbers.max()) + 1, FEWEST_PARTS), most, len(jobs))
        noun, numbers = "period", np.arange(len(jobs)) * count // len(jobs)
    counts = np.bincount(numbers)
    firsts = jobs[counts.cumsum() - counts]
    days = (firsts["submit"] - jobs["submit"][0]) // DAY + 1
    ids = log.jobs.ids.iloc[firsts["row"]]
    names = [f"from day {day:.0f}, job {job}" for day, job in zip(days, ids, strict=True)]
    return Parts(noun, names, np.bincount(numbers, values) / counts, counts)


def as_it_happened(log: Replay, jobs: np.ndarray, capacities: np.ndarray) -> Measured | None:
    logged = jobs.copy()
    logged["start"] = np.maximum(log.jobs.start[jobs["row"]] - log.jobs.submit[0], jobs["submit"])
    logged["scored"] = ~np.isnan(logged["start"])
    return measured(logged, capacities) if logged["scored"].mean() >= LEAST_LOGGED else None


def caveat(happened: Measured, replayed: Measured, today: str) -> str:
    waits = happened["mean_wait"], replayed["mean_wait"]
    if max(waits) <= FAR_APART * min(waits) + NEGLIGIBLE_WAIT:
        return ""
    causes = (
        "partitions, limits on users, reservations and downtime, which the replay does not have"
        if waits[0] > waits[1]
        else "a pool that is given too small, nodes that jobs share, and an order other than today's way"
    )
    return (
        f"The replay differs from what happened: jobs waited {in_words(waits[0])} on average, but "
        f"{in_words(waits[1])} under {today} here. The usual causes are {causes}. So trust ratios, not hours."
    )


def side_by_side(caption: str, rows: dict[str, Measured], metrics: Sequence[Metric]) -> ShownTable:
    shown = [metric for metric in metrics if all(metric.name in row for row in rows.values())]
    return ShownTable(
        caption,
        ("", *(spoken(metric.name) for metric in shown)),
        [(name, *(metric.show(row[metric.name]) for metric in shown)) for name, row in rows.items()],
    )


def under_many_reservations(metric: Metric, guards: Sequence[Guard], ours: Measured, todays: Measured) -> str:
    broken = [
        spoken(name)
        for guard in guards
        if (name := guard.metric.name) in ours and guard.excess(ours[name], todays[name])
    ]
    ratio = ours[metric.name] / todays[metric.name] if todays[metric.name] else 1.0
    outcome = f"but it breaks the guards on: {', '.join(broken)}" if broken else "within every guard"
    return (
        f"With reservations for many jobs, as Slurm makes them, its {spoken(metric.name)} is {ratio:.2f} times "
        f"today's, {outcome}."
    )


def who_pays(
    log: Replay, todays: np.ndarray, ours: np.ndarray, names: tuple[str, str]
) -> tuple[str, list[ShownTable], dict[str, list[dict[str, object]]]]:
    """A sentence, tables and their figures: the mean waits of each size, user and account, today and as chosen."""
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
    names = [f"{top:,}" if top <= 2 else f"{top // 2 + 1:,} to {top:,}" for top in tops]
    return pd.Categorical.from_codes(tops.searchsorted(sizes), names)


def _mean_waits(waits: pd.DataFrame, members: np.ndarray | pd.Categorical) -> pd.DataFrame:
    grouped = waits.groupby(members, observed=True)
    means = grouped.mean().assign(jobs=grouped.size())
    change = means["chosen"] - means["today"]
    return means.assign(change=change, total_change=change * means["jobs"])


def _waits_table(caption: str, label: str, names: tuple[str, str], means: pd.DataFrame) -> ShownTable:
    show = _MEAN_WAIT.show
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
