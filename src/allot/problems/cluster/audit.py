"""What an administrator asks of a recommendation: is the replay true, who pays, and does it hold in Slurm?"""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from allot.envs.simulated import SimulatedEpisodes
from allot.metric import Guard, Metric
from allot.problems.cluster.measures import METRICS, measure
from allot.problems.cluster.payers import who_pays
from allot.problems.cluster.replay import Replay
from allot.problems.cluster.state import DAY, SHORT_RUN, WEEK
from allot.problems.protocols import Findings, Parts
from allot.shown import ShownTable, in_words, spoken

FEWEST_PARTS = 8
LEAST_LOGGED = 0.9  # of the jobs must have a start, for the row of what happened
FAR_APART, NEGLIGIBLE_WAIT = 1.5, 60.0  # times, and seconds
AS_IT_HAPPENED = "as it happened"

Measured = dict[str, float]


class Played(NamedTuple):
    """One finished replay."""

    jobs: np.ndarray  # JOB, in the order of the log
    opens: float
    capacities: np.ndarray

    @classmethod
    def of(cls, episodes: SimulatedEpisodes) -> Self:
        state = episodes.state_of(0)
        jobs = state.jobs[: state.pool.jobs]
        return cls(jobs[jobs["row"].argsort()], state.pool.opens, episodes.simulation.world.capacities)

    @property
    def scored(self) -> np.ndarray:
        return self.jobs[self.jobs["scored"]]

    def measured(self) -> Measured:
        values = np.zeros(len(METRICS))
        measure(self.jobs, self.opens, self.capacities, np.zeros(len(self.jobs)), values)
        return {each.name: value for each, value in zip(METRICS, values.tolist(), strict=True) if not np.isnan(value)}


def findings(
    log: Replay, objective: Metric, guards: Sequence[Guard], played: dict[str, Played], with_many: dict[str, Played]
) -> Findings:
    """`played` has today's way and then, if it differs, the choice. `with_many` has both under many reservations."""
    shown = [objective, *(guard.metric for guard in guards if guard.metric != objective)]
    today, *others = played
    caveat, payers, robustness, tables = "", "", "", []
    broken: list[str] = []
    figures: dict[str, Any] = {}
    if happened := _as_it_happened(log, played[today]):
        rows = {AS_IT_HAPPENED: happened, today: played[today].measured()}
        caveat, figures["as_it_happened"] = _caveat(happened, rows[today], today), happened
        tables.append(_side_by_side("The same jobs with their logged starts, and replayed.", rows, shown))
    if with_many:
        figures["many_reservations"] = rows = {name: each.measured() for name, each in with_many.items()}
        ours, todays = rows[others[0]], rows[today]
        guarded = ((guard, guard.metric.name) for guard in guards if guard.metric.name in ours)
        broken = [spoken(name) for guard, name in guarded if guard.excess(ours[name], todays[name])]
        robustness = _under_many_reservations(others[0], objective, ours, todays, broken)
        tables.append(_side_by_side("With reservations for many waiting jobs, and not only the first.", rows, shown))
    if others:
        payers, by_group, figures["who_pays"] = who_pays(log, {name: each.scored for name, each in played.items()})
        tables += by_group
    return Findings(caveat, payers, robustness, not broken, tuple(tables), figures)


def weeks(log: Replay, played: Played, by_slowdown: bool, most: int) -> Parts:
    """By arrival. A replay with too few or too many weeks is cut into equal numbers of jobs instead."""
    jobs = played.scored
    since_opening = (jobs["submit"] - played.opens).clip(0)
    waits = jobs["start"] - jobs["submit"]
    values = np.maximum((waits + jobs["run"]) / np.maximum(jobs["run"], SHORT_RUN), 1) if by_slowdown else waits
    numbers = np.unique(since_opening // WEEK, return_inverse=True)[1]
    noun = "week"
    if not FEWEST_PARTS <= numbers.max() + 1 <= most:
        count = min(max(int(numbers.max()) + 1, FEWEST_PARTS), most, len(jobs))
        noun, numbers = "period", np.arange(len(jobs)) * count // len(jobs)
    counts = np.bincount(numbers)
    firsts = counts.cumsum() - counts
    days, ids = since_opening[firsts] // DAY + 1, log.jobs.ids.iloc[jobs["row"][firsts]]
    names = [f"from day {day:.0f}, job {job}" for day, job in zip(days, ids, strict=True)]
    return Parts(noun, names, np.bincount(numbers, values) / counts, counts)


def _as_it_happened(log: Replay, played: Played) -> Measured | None:
    logged = played.jobs.copy()
    logged["start"] = np.maximum(log.jobs.start[logged["row"]] - log.jobs.submit[0], logged["submit"])
    known = ~np.isnan(logged["start"])
    return played._replace(jobs=logged[known]).measured() if known.mean() >= LEAST_LOGGED else None


def _caveat(happened: Measured, replayed: Measured, today: str) -> str:
    waits = happened["mean_wait"], replayed["mean_wait"]
    if max(waits) <= FAR_APART * min(waits) + NEGLIGIBLE_WAIT:
        return ""
    causes = (
        "partitions, limits on users, reservations and downtime, which the replay does not have"
        if waits[0] > waits[1]
        else "that the cluster ran a better order, as in a trial, that its pool is larger, or that jobs share units"
    )
    return (
        f"The replay differs from what happened: jobs waited {in_words(waits[0])} on average, but "
        f"{in_words(waits[1])} under {today} here. The usual causes are {causes}. So trust ratios, not hours."
    )


def _side_by_side(caption: str, rows: dict[str, Measured], metrics: Sequence[Metric]) -> ShownTable:
    shown = [metric for metric in metrics if all(metric.name in row for row in rows.values())]
    return ShownTable(
        caption,
        ("", *(spoken(metric.name) for metric in shown)),
        [(name, *(metric.show(row[metric.name]) for metric in shown)) for name, row in rows.items()],
    )


def _under_many_reservations(name: str, metric: Metric, ours: Measured, todays: Measured, broken: list[str]) -> str:
    ratio = ours[metric.name] / todays[metric.name] if todays[metric.name] else 1.0
    outcome = f"but breaks the guards on: {', '.join(broken)}" if broken else "within every guard"
    return (
        f"With reservations for many jobs, as Slurm makes them by default, {name} has {ratio:.2f} times today's "
        f"{spoken(metric.name)}, {outcome}."
    )
