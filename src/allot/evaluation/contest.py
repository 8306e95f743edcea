"""Play the rules, and a policy if there is one, on the same instances."""

from dataclasses import replace

import numpy as np
import torch

from allot.envs.interface import Observation
from allot.errors import UserError
from allot.evaluation.choice import POLICY
from allot.evaluation.guides import Guide, PolicyGuide, RuleGuide
from allot.evaluation.playing import Actor, Planner, play, play_simulated
from allot.evaluation.results import Results
from allot.evaluation.rules import TunedRules, as_tuned
from allot.evaluation.search import Search
from allot.networks.policy import Policy
from allot.networks.table import QTable
from allot.problems.guards import guards_of, today_of
from allot.problems.problem import Problem
from allot.problems.protocols import (
    Contender,
    HasFormulas,
    HasGroups,
    KnowsOptimum,
    ScoresInOnePiece,
    Solved,
    SolvesExactly,
)
from allot.problems.source import Sample


def hold_contest(problem: Problem, policy: Policy | None, rules: TunedRules, sample: Sample) -> Results:
    actors, tickets = contenders(problem, policy, rules), sample.tickets
    optima = problem.optimum(tickets) if isinstance(problem, KnowsOptimum) else None
    today = today_of(problem)
    results = Results(
        problem.metric,
        {},
        rules,
        (*problem.notes, *sample.notes),
        sample,
        groups=problem.groups(tickets) if isinstance(problem, HasGroups) else None,
        grouped_by=getattr(problem, "grouped_by", "group"),
        optimum=None if optima is None else float(optima.mean()),
        reported=tuple(metric for metric in problem.reported if metric.name != problem.metric.name),
        formulas=_formulas(problem, rules) if isinstance(problem, HasFormulas) else {},
        today=today if today in actors else None,
        guards=guards_of(problem),
    )
    results = _in_one_piece(results, problem, actors) if sample.in_one_piece else _each_alone(results, problem, policy)
    for name, rows in results.episodes.items():
        if not (finite := np.isfinite(rows[problem.metric.name])).all():
            raise UserError(f"The {problem.metric.name} of {name} is not finite on instance {finite.argmin()}.")
    return results


def contenders(problem: Problem, policy: Policy | None, rules: TunedRules) -> dict[str, Actor]:
    """A rule that is newer than the policy has no tuned parameters, and stays out."""
    actors: dict[str, Actor] = {} if policy is None else {POLICY: policy.act}
    tuned = (rule.name for rule in problem.rules if rule.name in rules["parameters"])
    return actors | {name: as_tuned(problem, rules, name) for name in tuned}


def with_search(results: Results, problem: Problem, policy: Policy | None, episodes: int) -> Results:
    """The same contest, with the same budget of search for the policy and for every rule."""
    names = dict.fromkeys((results.subject, results.opponent))
    plain = ", and ".join(f"{name} {problem.metric.show(results.scores[name])}" for name in names)
    note = f"The rules search too. Without search the scores are {plain}."
    searches: dict[str, Planner] = {
        name: Search(problem, guide_of(problem, policy, results.rules, name), episodes) for name in results.episodes
    }
    played = {name: play(problem, search, results.sample.tickets) for name, search in searches.items()}
    return replace(results, episodes=played, searches=searches, notes=(*results.notes, note))


def guide_of(problem: Problem, policy: Policy | None, rules: TunedRules, name: str) -> Guide:
    return PolicyGuide(policy) if policy and name == POLICY else RuleGuide(*as_tuned(problem, rules, name))


def solve_exactly(problem: Problem, rules: TunedRules, tickets: np.ndarray, seconds: float) -> Solved:
    """The solver starts from the best rule's plans."""
    if not isinstance(problem, SolvesExactly):
        raise UserError(f"env={problem.settings.name} has no exact solver to give time to. Leave out exact=.")
    return problem.solve_exactly(play_simulated(problem, as_tuned(problem, rules, rules["best"]), tickets), seconds)


def _each_alone(results: Results, problem: Problem, policy: Policy | None) -> Results:
    tickets = results.sample.tickets
    episodes = {name: play(problem, rule, tickets) for name, rule in contenders(problem, None, results.rules).items()}
    if policy is None:
        return replace(results, episodes=episodes)
    played, unseen_states = _play_policy(problem, policy, tickets)
    return replace(results, episodes={POLICY: played} | episodes, unseen_states=unseen_states)


def _in_one_piece(results: Results, problem: Problem, actors: dict[str, Actor]) -> Results:
    assert isinstance(problem, ScoresInOnePiece)
    tickets, episodes, parts, replays = results.sample.tickets, {}, {}, {}
    for name, actor in actors.items():
        played = play_simulated(problem, actor, tickets)
        episodes[name], parts[name] = played.by_lane(), problem.parts(played)
        if name in (POLICY, results.chosen, results.baseline, results.rules["best"]):
            replays[name] = played

    def contender(name: str) -> Contender:
        return Contender(name, lambda of: replays[name] if of is problem else play_simulated(of, actors[name], tickets))

    findings = problem.audit(contender(results.baseline), contender(results.chosen))
    return replace(results, episodes=episodes, parts=parts, replays=replays, findings=findings)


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
