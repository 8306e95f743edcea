"""A policy beside the rules on the same instances, and the verdict."""

import json
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from allot.envs.interface import EPISODE_ORIGIN
from allot.evaluation.playing import Planner
from allot.evaluation.rules import TunedRules
from allot.evaluation.statistics import Difference, paired_difference
from allot.metric import Metric
from allot.problems.protocols import Solved
from allot.problems.source import Sample

POLICY = "policy"
MUCH_WORSE = 2  # times; the verdict names such side effects


class Exact(NamedTuple):
    score: float  # the mean of its best plans
    bound: float | None  # on the mean of any plans
    proved_optimal: int


@dataclass(frozen=True)
class Results:
    metric: Metric
    episodes: dict[str, np.ndarray]  # of the policy and of each rule, instance by instance
    rules: TunedRules
    notes: tuple[str, ...]
    sample: Sample  # the instances
    groups: np.ndarray | None = None  # a label for each instance
    grouped_by: str = ""
    optimum: float | None = None  # the mean of the best possible
    unseen_states: float | None = None  # of those a table met here, the share that it never met in training
    reported: tuple[Metric, ...] = ()  # shown beside `metric`
    formulas: dict[str, str] = field(default_factory=dict)  # of the tuned rules that users could deploy
    unbroken: Results | None = None  # on the whole test period in one piece
    searches: dict[str, Planner] = field(default_factory=dict)  # by name, if search made the plans
    solved: Solved | None = None  # by an exact solver

    @property
    def instances(self) -> int:
        return len(self.episodes[POLICY])

    def per_instance(self, name: str) -> np.ndarray:
        return self.episodes[name][self.metric.name]

    @cached_property
    def scores(self) -> dict[str, float]:
        return {name: self.metric.mean(episodes) for name, episodes in self.episodes.items()}

    @property
    def rivals(self) -> list[str]:
        """All that the policy is set against, best first."""
        names = (name for name in self.episodes if name != POLICY)
        return sorted(names, key=lambda name: -self.metric.sign * self.scores[name])

    @property
    def rule_parameters(self) -> dict[str, dict[str, float]]:
        return {name: row for name, row in self.rules["parameters"].items() if row}

    @cached_property
    def differences(self) -> dict[str, Difference]:
        """The policy's score less each rule's."""
        ours = self.per_instance(POLICY)
        return {
            name: paired_difference(ours, self.per_instance(name), consecutive=self.sample.consecutive)
            for name in self.episodes
            if name != POLICY
        }

    @cached_property
    def metrics(self) -> dict[str, dict[str, float]]:
        return {name: mean_metrics(episodes) for name, episodes in self.episodes.items()}

    @property
    def exact(self) -> Exact:
        assert self.solved is not None
        found, bounds = self.solved.episodes[self.metric.name], self.solved.bounds
        bound = float(bounds.mean()) if np.isfinite(bounds).all() else None
        return Exact(float(found.mean()), bound, int(np.isclose(found, bounds, atol=1e-4).sum()))

    def by_group(self) -> dict[str, Results]:
        if self.groups is None:
            return {}
        chosen = {str(label): self.groups == label for label in np.unique(self.groups)}
        return {
            label: Results(
                self.metric,
                {name: rows[members] for name, rows in self.episodes.items()},
                self.rules,
                (),
                Sample(self.sample.tickets[members], consecutive=self.sample.consecutive),
            )
            for label, members in chosen.items()
        }

    @property
    def verdict(self) -> str:
        best = self.rules["best"]
        verdict = self._judge(best, f"the best rule, {best}")
        leader = self.rivals[0]
        if self.scores[leader] != self.scores[best] and self._standing(leader) < max(self._standing(best), 1):
            verdict += " " + self._judge(leader, f"{leader}, the top rule on these instances")
        if self.unbroken is not None:
            scores, rule = self.unbroken.scores, self.unbroken.rivals[0]
            relation = ("level with", "ahead of", "behind")[self.unbroken.lead]
            figures = f"{self.metric.show(scores[POLICY])} against {self.metric.show(scores[rule])}"
            verdict += f" In one unbroken replay it is {relation} the top rule there, {rule}: {figures}."
        if prices := (self.unbroken or self).much_worse_than(best):
            verdict += f" It is over twice as bad as {best} in: {', '.join(prices).replace('_', ' ')}."
        return verdict

    def much_worse_than(self, rule: str) -> list[str]:
        """The other measures in which the policy pays dearly."""
        ours, theirs = self.metrics[POLICY], self.metrics[rule]
        worse = []
        for metric in self.reported:
            if metric.name in ours and metric.name in theirs:
                own, rules = ours[metric.name], theirs[metric.name]
                larger, smaller = (rules, own) if metric.higher_is_better else (own, rules)
                if smaller >= 0 and larger > MUCH_WORSE * smaller:
                    worse.append(metric.name)
        return worse

    @property
    def lead(self) -> int:
        """1 if the policy's mean is better than every rule's, -1 if it is worse than one, else 0."""
        return int(np.sign(self.metric.sign * (self.scores[POLICY] - self.scores[self.rivals[0]])))

    @property
    def standing(self) -> int:
        """The verdict as a number: the worse of those against the best rule and against the top one."""
        standing = min(self._standing(self.rules["best"]), self._standing(self.rivals[0]))
        return min(standing, 0) if self.unbroken and self.unbroken.lead < 1 else standing

    def _standing(self, rule: str) -> int:
        """1 if the policy is clearly ahead, -1 if clearly behind, else 0."""
        return self.metric.sign * self.differences[rule].clear_sign

    def _judge(self, rule: str, description: str) -> str:
        difference, show = self.differences[rule], self.metric.show
        size = show(difference.mean, signed=True) + (" points" if self.metric.is_share else "")
        if difference.interval is None:
            return f"One instance is too few for a verdict against {description}: {size}."
        low, high = (show(end, signed=True) for end in difference.interval)
        relation = {1: "beats", 0: "is not clearly different from", -1: "loses to"}[self._standing(rule)]
        return f"The policy {relation} {description}: {size} (95% interval {low} to {high})."

    def _summary(self) -> dict[str, Any]:
        differences = {name: difference._asdict() for name, difference in self.differences.items()}
        return {"instances": self.instances, "scores": self.scores, "policy_minus_rule": differences}

    def as_json(self) -> bytes:
        """The content of `results.json`."""
        content = {
            "metric": self.metric.name,
            "higher_is_better": self.metric.higher_is_better,
            "is_share": self.metric.is_share,
            **self._summary(),
            "best_rule": self.rules["best"],
            "verdict": self.verdict,
            "metrics": self.metrics,
            "reported": [metric._asdict() for metric in self.reported],
            "rule_parameters": self.rule_parameters,
            "formulas": self.formulas,
            "notes": self.notes,
            "per_instance": {name: self.per_instance(name).tolist() for name in self.episodes},
        }
        content |= {
            name: getattr(self, name) for name in ("optimum", "unseen_states") if getattr(self, name) is not None
        }
        if self.unbroken is not None:
            content["unbroken"] = self.unbroken.metrics
        if self.solved is not None:
            content["exact"] = self.exact._asdict()
        if groups := self.by_group():
            content[f"by_{self.grouped_by}"] = {label: group._summary() for label, group in groups.items()}
        return json.dumps(content, indent=1).encode()


def mean_metrics(episodes: np.ndarray) -> dict[str, float]:
    """The mean of everything measured, over the episodes that have it. What none has is left out."""
    names = (name for name in episodes.dtype.names or () if name not in EPISODE_ORIGIN)
    return {name: float(np.nanmean(episodes[name])) for name in names if not np.isnan(episodes[name]).all()}
