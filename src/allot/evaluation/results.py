"""A policy beside the rules on the same instances, and the verdict."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch

from allot import state
from allot.envs.interface import EPISODE_ORIGIN, Observation
from allot.errors import UserError
from allot.evaluation.rules import TunedRules
from allot.evaluation.statistics import Difference, paired_difference
from allot.networks.policy import Policy
from allot.networks.table import Table
from allot.problems.problem import Metric, Problem

POLICY = "policy"


@dataclass(frozen=True)
class Results:
    metric: Metric
    episodes: dict[str, np.ndarray]  # of the policy and of each rule, instance by instance
    rules: TunedRules
    notes: tuple[str, ...]
    tickets: np.ndarray
    groups: np.ndarray | None = None  # a label for each instance
    grouped_by: str = ""
    optimum: float | None = None  # the mean of the best possible
    unseen_states: float | None = None  # of those a table met here, the share that it never met in training

    @property
    def instances(self) -> int:
        return len(self.episodes[POLICY])

    @cached_property
    def scores(self) -> dict[str, float]:
        return {name: self.metric.mean(episodes) for name, episodes in self.episodes.items()}

    @cached_property
    def differences(self) -> dict[str, Difference]:
        """The policy's score less each rule's."""
        values = {name: episodes[self.metric.name] for name, episodes in self.episodes.items()}
        return {name: paired_difference(values[POLICY], theirs) for name, theirs in values.items() if name != POLICY}

    @cached_property
    def metrics(self) -> dict[str, dict[str, float]]:
        return {name: mean_metrics(episodes) for name, episodes in self.episodes.items()}

    def by_group(self) -> dict[str, "Results"]:
        if self.groups is None:
            return {}
        chosen = {str(label): self.groups == label for label in np.unique(self.groups)}
        return {
            label: Results(
                self.metric,
                {name: rows[members] for name, rows in self.episodes.items()},
                self.rules,
                (),
                self.tickets[members],
            )
            for label, members in chosen.items()
        }

    @property
    def verdict(self) -> str:
        best = self.rules["best"]
        verdict = self._judge(best, f"the best rule, {best}")
        leader = max(self.differences, key=lambda name: self.metric.sign * self.scores[name])
        if self.scores[leader] != self.scores[best] and self._standing(leader) < max(self._standing(best), 1):
            verdict += " " + self._judge(leader, f"{leader}, the top rule on these instances")
        return verdict

    def _standing(self, rule: str) -> int:
        """1 if the policy is clearly ahead, -1 if clearly behind, else 0."""
        low, high = self.differences[rule].interval or (0.0, 0.0)
        return self.metric.sign * ((low > 0) - (high < 0))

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

    def write(self, folder: Path) -> None:
        content = {
            "metric": self.metric.name,
            "higher_is_better": self.metric.higher_is_better,
            **self._summary(),
            "best_rule": self.rules["best"],
            "verdict": self.verdict,
            "metrics": self.metrics,
            "rule_parameters": {name: row for name, row in self.rules["parameters"].items() if row},
            "notes": self.notes,
            "per_instance": {name: episodes[self.metric.name].tolist() for name, episodes in self.episodes.items()},
        }
        content |= {
            name: getattr(self, name) for name in ("optimum", "unseen_states") if getattr(self, name) is not None
        }
        if groups := self.by_group():
            content[f"by_{self.grouped_by}"] = {label: group._summary() for label, group in groups.items()}
        with state.replacing(folder / "results.json") as file:
            file.write(json.dumps(content, indent=1).encode())


def compare(
    problem: Problem, policy: Policy, rules: TunedRules, tickets: np.ndarray, notes: tuple[str, ...] = ()
) -> Results:
    played, unseen_states = _play(problem, policy, tickets)
    episodes, optima = {POLICY: played}, problem.optimum(tickets)
    for rule in problem.rules:
        episodes[rule.name] = problem.play_rule(rule.kind, tuple(rules["parameters"][rule.name].values()), tickets)
    for name, rows in episodes.items():
        if not (finite := np.isfinite(rows[problem.metric.name])).all():
            raise UserError(f"The {problem.metric.name} of {name} is not finite on instance {finite.argmin()}.")
    optimum = None if optima is None else float(optima.mean())
    groups = problem.groups(tickets), problem.grouped_by
    return Results(problem.metric, episodes, rules, (*problem.notes, *notes), tickets, *groups, optimum, unseen_states)


def _play(problem: Problem, policy: Policy, tickets: np.ndarray) -> tuple[np.ndarray, float | None]:
    """The policy's episodes and, for a table, the share of the states they met that training never did."""
    table = policy.network
    if not isinstance(table, Table):
        return problem.play(policy.act, tickets), None
    met = torch.zeros_like(table.seen)

    def act(observation: Observation, first: np.ndarray) -> np.ndarray:
        met[table.keys(torch.from_numpy(observation.context))] = True
        return policy.act(observation, first)

    return problem.play(act, tickets), 1 - table.seen[met].double().mean().item()


def mean_metrics(episodes: np.ndarray) -> dict[str, float]:
    """The mean of everything measured. A problem with no score from 0 to 1 reports none."""
    means = {name: float(episodes[name].mean()) for name in episodes.dtype.names or () if name not in EPISODE_ORIGIN}
    return {name: mean for name, mean in means.items() if not np.isnan(mean)}
