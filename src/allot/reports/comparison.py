"""Runs grouped by what differs between them, with statistics over each group's seeds."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from allot.evaluation.seeds import Estimate, probability_of_improvement, typical_score
from allot.metric import Metric
from allot.runs.record import RunRecord

MOST_GROUPS_IN_PAIRS = 4  # with more, only the first is set against the others
FEW_SEEDS = 5
UNEQUAL_STEPS = 1.1  # runs end with a whole iteration, so equal budgets give slightly unequal counts


@dataclass(frozen=True)
class Group:
    """Runs that differ only in their seed."""

    label: str
    runs: list[RunRecord]

    def each(self, field: str) -> np.ndarray:
        return np.array([getattr(run, field) for run in self.runs], float)

    @cached_property
    def test(self) -> Estimate:
        return typical_score(self.each("test"))

    @cached_property
    def validation(self) -> Estimate:
        return typical_score(self.each("validation"))


@dataclass(frozen=True)
class Comparison:
    """The groups of one problem and one metric. They are ranked on validation, so that test scores choose nothing."""

    problem: str
    metric: Metric
    groups: list[Group]
    notes: list[str]

    @cached_property
    def improvements(self) -> dict[tuple[str, str], Estimate]:
        """The probability that a run of the first group has a better test score than a run of the second."""
        first, *others = self.groups
        few, sign = len(self.groups) <= MOST_GROUPS_IN_PAIRS, self.metric.sign
        return {
            (ours.label, theirs.label): probability_of_improvement(sign * ours.each("test"), sign * theirs.each("test"))
            for ours, theirs in (combinations(self.groups, 2) if few else ((first, other) for other in others))
        }

    @property
    def differing_keys(self) -> list[str]:
        return _differing_keys([group.runs[0] for group in self.groups])


def compare_runs(runs: Sequence[RunRecord]) -> list[Comparison]:
    """Scores of different problems or metrics share no scale, so each pair of them has its own comparison."""
    by_scale = _grouped(runs, lambda run: (run.problem, run.metric))
    return [_comparison(problem, metric, members) for (problem, metric), members in by_scale.items()]


def _comparison(problem: str, metric: Metric, runs: list[RunRecord]) -> Comparison:
    keys, groups, repeats = _telling_keys(runs), [], []
    for values, members in _grouped(runs, lambda run: _values(run, keys)).items():
        by_seed = _grouped(members, lambda run: run.seed)
        label = " ".join(f"{key}={_short(value)}" for key, value in zip(keys, values, strict=True) if value is not None)
        groups.append(Group(label or "defaults", [by_seed[seed][-1] for seed in sorted(by_seed)]))
        repeats += [
            f"{run.name} is left out: {last.name} has the same settings and seed."
            for *earlier, last in by_seed.values()
            for run in earlier
        ]
    groups.sort(key=lambda group: -metric.sign * group.validation.value)
    caveats = _on_instances(runs), _on_budgets(runs), _on_seeds(groups)
    return Comparison(problem, metric, groups, [*filter(None, caveats), *repeats])


def _telling_keys(runs: list[RunRecord]) -> list[str]:
    """The keys that were typed and differ, then any other that tells apart runs which those do not."""
    differing, typed = _differing_keys(runs), {key for run in runs for key in run.typed}
    keys = [key for key in differing if key in typed]
    for key in differing:
        if len({_values(run, [*keys, key]) for run in runs}) > len({_values(run, keys) for run in runs}):
            keys.append(key)
    return sorted(keys, key=differing.index) or ["agent"]


def _differing_keys(runs: Sequence[RunRecord]) -> list[str]:
    keys = dict.fromkeys(key for run in runs for key in run.settings)
    return [key for key in keys if len({run.settings.get(key, "None") for run in runs}) > 1]


def _values(run: RunRecord, keys: Sequence[str]) -> tuple[str | None, ...]:
    return tuple(run.settings.get(key) for key in keys)


def _short(value: str) -> str:
    """A search draws numbers of 17 digits."""
    whole, _, decimals = value.partition("e")[0].partition(".")
    return f"{float(value):.4g}" if whole.isdecimal() and decimals.isdecimal() and len(decimals) > 12 else value


def _on_instances(runs: list[RunRecord]) -> str | None:
    keys = ", ".join(key for key in _differing_keys(runs) if key.startswith(("env.", "data_hash")))
    if any(run.rules_by_instance != runs[0].rules_by_instance for run in runs):
        warning = "The runs differ in test instances or in how they are scored, so their scores do not compare."
        return warning + (f" See {keys}." if keys else "")
    return f"The runs differ in {keys}, but the rules score the same on every test instance." if keys else None


def _on_budgets(runs: list[RunRecord]) -> str | None:
    fewest, most = min(run.steps for run in runs), max(run.steps for run in runs)
    keys = ", ".join(key for key in _differing_keys(runs) if key in ("steps", "max_seconds", "start_from"))
    if not keys and most <= UNEQUAL_STEPS * fewest:
        return None
    return f"The runs differ in budget: they took {fewest:,} to {most:,} steps." + (f" See {keys}." if keys else "")


def _on_seeds(groups: list[Group]) -> str | None:
    fewest = min(len(group.runs) for group in groups)
    if fewest == 1:
        return "A group with one seed has no interval, and its place may be luck."
    if fewest < FEW_SEEDS:
        return f"With {fewest} seeds, bootstrap intervals are much too narrow. Add seeds before you rely on them."
    return None


def _grouped[Key: Hashable](runs: Iterable[RunRecord], key: Callable[[RunRecord], Key]) -> dict[Key, list[RunRecord]]:
    groups: dict[Key, list[RunRecord]] = defaultdict(list)
    for run in runs:
        groups[key(run)].append(run)
    return groups
