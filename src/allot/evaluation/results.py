"""The standings as users get them: with a verdict, by group, and as `results.json`."""

import json
from typing import Any, NamedTuple

import numpy as np

from allot.evaluation import verdicts
from allot.evaluation.choice import POLICY
from allot.evaluation.standings import Standings
from allot.problems.source import Sample


class Exact(NamedTuple):
    score: float  # the mean of its best plans
    bound: float | None  # on the mean of any plans
    proved_optimal: int


class Results(Standings):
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
