"""Play a policy and the rules on the same instances."""

from dataclasses import replace

import numpy as np
import torch

from allot.envs.interface import Observation
from allot.errors import UserError
from allot.evaluation.guides import Guide, PolicyGuide, RuleGuide
from allot.evaluation.results import POLICY, Results
from allot.evaluation.rules import TunedRules, as_tuned
from allot.evaluation.search import Search
from allot.networks.policy import Policy
from allot.networks.table import Table
from allot.problems.problem import Planner, Problem


def compare(
    problem: Problem, policy: Policy, rules: TunedRules, tickets: np.ndarray, notes: tuple[str, ...] = ()
) -> Results:
    results = _compare(problem, policy, rules, tickets)
    unbroken = None if (period := problem.unbroken(tickets)) is None else _compare(problem, policy, rules, period)
    return replace(results, notes=(*problem.notes, *problem.scoring_notes(tickets), *notes), unbroken=unbroken)


def with_search(results: Results, problem: Problem, policy: Policy, episodes: int) -> Results:
    """The same contest, with the same budget of search for the policy and for every rule."""
    tickets, best = results.tickets, results.rules["best"]
    plain = ", and ".join(f"{name} {problem.metric.show(results.scores[name])}" for name in (POLICY, best))
    note = f"The rules search too. Without search the scores are {plain}."
    guides: dict[str, Guide] = {POLICY: PolicyGuide(policy)}
    for rule in problem.rules:
        guides[rule.name] = RuleGuide(*as_tuned(problem, results.rules, rule.name))
    searches: dict[str, Planner] = {name: Search(problem, guide, episodes) for name, guide in guides.items()}
    played = {name: problem.play(search, tickets) for name, search in searches.items()}
    return replace(results, episodes=played, searches=searches, notes=(*results.notes, note))


def _compare(problem: Problem, policy: Policy, rules: TunedRules, tickets: np.ndarray) -> Results:
    played, unseen_states = _play(problem, policy, tickets)
    episodes, optima = {POLICY: played}, problem.optimum(tickets)
    for rule in problem.rules:
        episodes[rule.name] = problem.play_rule(*as_tuned(problem, rules, rule.name), tickets)
    for name, rows in episodes.items():
        if not (finite := np.isfinite(rows[problem.metric.name])).all():
            raise UserError(f"The {problem.metric.name} of {name} is not finite on instance {finite.argmin()}.")
    formulas = {name: problem.formula(name, parameters) for name, parameters in rules["parameters"].items()}
    return Results(
        problem.metric,
        episodes,
        rules,
        (),
        tickets,
        groups=problem.groups(tickets),
        grouped_by=problem.grouped_by,
        optimum=None if optima is None else float(optima.mean()),
        unseen_states=unseen_states,
        reported=tuple(metric for metric in problem.reported if metric.name != problem.metric.name),
        formulas={name: formula for name, formula in formulas.items() if formula},
    )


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
