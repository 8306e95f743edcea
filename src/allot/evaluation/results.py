"""The contenders on the same instances: the rules and, if there is one, the policy."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from allot.envs.simulated import SimulatedEpisodes
from allot.evaluation import verdicts
from allot.evaluation.choice import POLICY, excesses, mean_metrics
from allot.evaluation.playing import Planner
from allot.evaluation.rules import TunedRules
from allot.evaluation.statistics import Difference, paired_difference, resampled_difference
from allot.metric import Guard, Metric
from allot.problems.protocols import Findings, Parts, Solved
from allot.problems.source import Sample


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
        return {**self.rules, "proposed": proposed, "recommended": self.recommended}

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
        return paired_difference(ours, theirs, consecutive=self.sample.consecutive)

    @cached_property
    def differences(self) -> dict[str, Difference]:
        """The subject's score less each other's."""
        return {name: self.difference(self.subject, name) for name in self.episodes if name != self.subject}

    def standing_of(self, name: str, other: str) -> int:
        """1 if the first is clearly ahead, -1 if clearly behind, else 0."""
        return self.metric.sign * self.difference(name, other).clear_sign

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
                today=self.today,
            )
            for label, members in chosen.items()
        }

    @property
    def verdict(self) -> str:
        return " ".join(verdicts.statements(self))

    @property
    def standing(self) -> int:
        """The verdict as a number: 1 is good news, -1 bad news, and 0 neither."""
        return verdicts.standing(self)

    def _summary(self) -> dict[str, Any]:
        differences = {name: difference._asdict() for name, difference in self.differences.items()}
        policys = differences if self.subject == POLICY else {}
        return {"instances": self.instances, "scores": self.scores, "policy_minus_rule": policys}

    def as_json(self) -> bytes:
        """The content of `results.json`."""
        content = {
            "metric": self.metric.name,
            "higher_is_better": self.metric.higher_is_better,
            "is_share": self.metric.is_share,
            **self._summary(),
            "best_rule": self.rules["best"],
            "recommended": self.recommended,
            "chosen_on_validation": self.chosen,
            "today": self.baseline,
            "chosen_minus_today": self.difference(self.chosen, self.baseline)._asdict(),
            "guards": {guard.metric.name: guard.margin for guard in self.guards},
            "broken_guards": {name: [each.metric.name for each in self.broken_guards(name)] for name in self.episodes},
            "verdict": self.verdict,
            "metrics": self.metrics,
            "reported": [metric._asdict() for metric in self.reported],
            "rule_parameters": self.rule_parameters,
            "formulas": self.formulas,
            "notes": self.notes,
            "per_instance": {name: self.per_instance(name).tolist() for name in self.episodes},
            **self.findings.figures,
        }
        content |= {
            name: getattr(self, name) for name in ("optimum", "unseen_states") if getattr(self, name) is not None
        }
        if self.sample.in_one_piece:
            content["unbroken"] = self.metrics
        if self.solved is not None:
            content["exact"] = self.exact._asdict()
        if groups := self.by_group():
            content[f"by_{self.grouped_by}"] = {label: group._summary() for label, group in groups.items()}
        return json.dumps(content, indent=1).encode()
