"""Play a policy and the rules on the same instances."""

from dataclasses import replace

import numpy as np
import torch

from allot.envs.interface import Observation
from allot.errors import UserError
from allot.evaluation.guides import Guide, PolicyGuide, RuleGuide
from allot.evaluation.playing import Planner, play, play_simulated
from allot.evaluation.results import POLICY, Results
from allot.evaluation.rules import TunedRules, as_tuned
from allot.evaluation.search import Search
from allot.networks.policy import Policy
from allot.networks.table import QTable
from allot.problems.problem import Problem
from allot.problems.protocols import HasFormulas, HasGroups, KnowsOptimum, Solved, SolvesExactly
from allot.problems.source import Sample


def hold_contest(problem: Problem, policy: Policy, rules: TunedRules, sample: Sample) -> Results:
    results = _score_all(problem, policy, rules, sample)
    if sample.unbroken is not None:
        results = replace(results, unbroken=_score_all(problem, policy, rules, Sample(sample.unbroken)))
    return results


def with_search(results: Results, problem: Problem, policy: Policy, episodes: int) -> Results:
    """The same contest, with the same budget of search for the policy and for every rule."""
    best = results.rules["best"]
    plain = ", and ".join(f"{name} {problem.metric.show(results.scores[name])}" for name in (POLICY, best))
    note = f"The rules search too. Without search the scores are {plain}."
    guides: dict[str, Guide] = {POLICY: PolicyGuide(policy)}
    for rule in problem.rules:
        guides[rule.name] = RuleGuide(*as_tuned(problem, results.rules, rule.name))
    searches: dict[str, Planner] = {name: Search(problem, guide, episodes) for name, guide in guides.items()}
    played = {name: play(problem, search, results.sample.tickets) for name, search in searches.items()}
    return replace(results, episodes=played, searches=searches, notes=(*results.notes, note))


def solve_exactly(problem: Problem, rules: TunedRules, tickets: np.ndarray, seconds: float) -> Solved:
    """The solver starts from the best rule's plans."""
    if not isinstance(problem, SolvesExactly):
        raise UserError(f"env={problem.settings.name} has no exact solver to give time to. Leave out exact=.")
    return problem.solve_exactly(play_simulated(problem, as_tuned(problem, rules, rules["best"]), tickets), seconds)


def _score_all(problem: Problem, policy: Policy, rules: TunedRules, sample: Sample) -> Results:
    tickets = sample.tickets
    played, unseen_states = _play_policy(problem, policy, tickets)
    episodes = {POLICY: played}
    for rule in problem.rules:
        episodes[rule.name] = play(problem, as_tuned(problem, rules, rule.name), tickets)
    for name, rows in episodes.items():
        if not (finite := np.isfinite(rows[problem.metric.name])).all():
            raise UserError(f"The {problem.metric.name} of {name} is not finite on instance {finite.argmin()}.")
    optima = problem.optimum(tickets) if isinstance(problem, KnowsOptimum) else None
    return Results(
        problem.metric,
        episodes,
        rules,
        (*problem.notes, *sample.notes),
        sample,
        groups=problem.groups(tickets) if isinstance(problem, HasGroups) else None,
        grouped_by=getattr(problem, "grouped_by", "group"),
        optimum=None if optima is None else float(optima.mean()),
        unseen_states=unseen_states,
        reported=tuple(metric for metric in problem.reported if metric.name != problem.metric.name),
        formulas=_formulas(problem, rules) if isinstance(problem, HasFormulas) else {},
    )


def _formulas(problem: HasFormulas, rules: TunedRules) -> dict[str, str]:
    formulas = {name: problem.formula(name, parameters) for name, parameters in rules["parameters"].items()}
    return {name: formula for name, formula in formulas.items() if formula}


def _play_policy(problem: Problem, policy: Policy, tickets: np.ndarray) -> tuple[np.ndarray, float | None]:
    """The policy's episodes and, for a table, the share of the states they met that training never did."""
    table = policy.network
    if not isinstance(table, QTable):
        return play(problem, policy.act, tickets), None
    met = torch.zeros_like(table.seen)

    def act(observation: Observation, first: np.ndarray) -> np.ndarray:
        met[table.keys(torch.from_numpy(observation.context))] = True
        return policy.act(observation, first)

    return play(problem, act, tickets), 1 - table.seen[met].double().mean().item()
