"""The contenders on the same instances, and how they stand: the rules and, if there is one, the policy."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from allot.envs.simulated import SimulatedEpisodes
from allot.evaluation.choice import POLICY, excesses, mean_metrics
from allot.evaluation.playing import Planner
from allot.evaluation.rules import TunedRules
from allot.evaluation.statistics import Difference, paired_difference, resampled_difference
from allot.metric import Guard, Metric
from allot.problems.protocols import Findings, Parts, Solved
from allot.problems.source import Sample


@dataclass(frozen=True)
class Standings:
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
    formulas: dict[str, str] = field(default_factory=dict)  # the tuned rules in words
    searches: dict[str, Planner] = field(default_factory=dict)  # by name, if search made the plans
    solved: Solved | None = None  # by an exact solver
    today: str | None = None  # the rule that users follow today, if that is known
    guards: tuple[Guard, ...] = ()
    # These three belong to a log that is scored in one piece.
    replays: Mapping[str, SimulatedEpisodes] = field(default_factory=dict)  # of those that reports look at
    parts: Mapping[str, Parts] = field(default_factory=dict)  # which stand in for instances
    findings: Findings = field(default_factory=Findings)

    @property
    def instances(self) -> int:
        return len(self.per_instance(self.subject))

    def per_instance(self, name: str) -> np.ndarray:
        return self.parts[name].values if self.parts else self.episodes[name][self.metric.name]

    @cached_property
    def scores(self) -> dict[str, float]:
        return {name: self.metric.mean(episodes) for name, episodes in self.episodes.items()}

    @cached_property
    def metrics(self) -> dict[str, dict[str, float]]:
        return {name: mean_metrics(episodes) for name, episodes in self.episodes.items()}

    @property
    def baseline(self) -> str:
        """What a recommendation must improve on: today's way or, where that is not known, the best rule."""
        return self.today or self.rules["best"]

    @property
    def chosen(self) -> str:
        """On validation. A policy that was never judged there stands for itself."""
        return self.rules.get("chosen", POLICY)

    @property
    def recommended(self) -> str:
        return self._unless_harmful(self.chosen)

    @property
    def tested_rules(self) -> dict[str, Any]:
        """To be saved: the rules, with nothing recommended that these instances have shown to do harm."""
        proposed = self._unless_harmful(self.rules.get("proposed", self.rules["best"]))
        warnings = {} if self.findings.is_robust else {self.chosen: [self.findings.robustness]}
        return {**self.rules, "proposed": proposed, "recommended": self.recommended, "warnings": warnings}

    def _unless_harmful(self, name: str) -> str:
        does_harm = self.broken_guards(name) or self.standing_of(name, self.baseline) < 0
        return self.baseline if does_harm else name

    @property
    def subject(self) -> str:
        """What the tables set against all others."""
        return POLICY if POLICY in self.episodes else self.chosen

    @property
    def opponent(self) -> str:
        """The one of those that matters most."""
        if self.subject == POLICY:
            return self.rules["best"]
        return self.baseline if self.subject != self.baseline or not self.rivals else self.rivals[0]

    @property
    def rivals(self) -> list[str]:
        """All but the subject, best first."""
        names = (name for name in self.episodes if name != self.subject)
        return sorted(names, key=lambda name: -self.metric.sign * self.scores[name])

    @property
    def rule_parameters(self) -> dict[str, dict[str, float]]:
        return {name: row for name, row in self.rules["parameters"].items() if row}

    def broken_guards(self, name: str) -> list[Guard]:
        broken = excesses(self.guards, self.metrics[name], self.metrics[self.baseline])
        return [guard for guard in self.guards if guard.metric.name in broken]

    def difference(self, name: str, other: str) -> Difference:
        ours, theirs = self.per_instance(name), self.per_instance(other)
        if self.parts:
            return resampled_difference(ours, theirs, self.parts[name].weights)
        difference = paired_difference(ours, theirs, consecutive=self.sample.consecutive)
        if not (self.metric.is_share and difference.interval):
            return difference
        low, high = np.clip(difference.interval, -self.scores[other], 1 - self.scores[other]).tolist()
        return difference._replace(interval=(low, high))

    @cached_property
    def differences(self) -> dict[str, Difference]:
        """The subject's score less each other's."""
        return {name: self.difference(self.subject, name) for name in self.episodes if name != self.subject}

    def standing_of(self, name: str, other: str) -> int:
        """1 if the first is clearly ahead, -1 if clearly behind, else 0."""
        return self.metric.sign * self.difference(name, other).clear_sign
