"""Give the rules their best chance: tune them on training instances, and pick the best on validation."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from typing import Any, NotRequired, TypedDict

import numpy as np

from allot.evaluation import fitting
from allot.evaluation.choice import POLICY, Yardstick
from allot.evaluation.playing import RuleActor, play
from allot.problems.guards import guards_of, today_of
from allot.problems.problem import Parameters, Problem, Rule
from allot.problems.protocols import Deploys

EXCESS_WEIGHT = 3.0  # against the relative gain in the metric
MOST_GENTLER_STEPS = 6
GENERATION_SHARE = 8  # each generation of a fit plays one in so many of the tuning instances


class TunedRules(TypedDict):
    """Plain data, saved with the policy."""

    parameters: dict[str, dict[str, float]]
    validation: dict[str, float]
    best: str  # on validation, of those that keep the guards
    # Format 1 has none of the following.
    broken: NotRequired[dict[str, list[str]]]  # the guards that each contender broke on validation
    proposed: NotRequired[str]  # the best rule that is clearly better than today's way, or else today's way
    chosen: NotRequired[str]  # that, or the policy if it does better still
    recommended: NotRequired[str]  # the choice or, if the test showed that it does harm, today's way
    warnings: NotRequired[dict[str, list[str]]]  # from the test, by rule
    deployment: NotRequired[dict[str, Any] | None]  # what a problem that `Deploys` needs for an export


def as_tuned(problem: Problem, rules: TunedRules, name: str) -> RuleActor:
    kind = next(rule.kind for rule in problem.rules if rule.name == name)
    return RuleActor(kind, tuple(rules["parameters"][name].values()))


def todays_way(problem: Problem, rules: TunedRules) -> str:
    today = today_of(problem)
    return today if today in rules["parameters"] else rules["best"]


def validation_yardstick(problem: Problem, rules: TunedRules) -> Yardstick:
    return _yardstick(problem, as_tuned(problem, rules, todays_way(problem, rules)), problem.source.validation)


def tune_rules(problem: Problem, seed: int = 0) -> TunedRules:
    metric, today = problem.metric, today_of(problem)
    actors: dict[str, RuleActor] = {}
    for rule in sorted(problem.rules, key=lambda rule: rule.name != today):  # the others are held to its figures
        actors[rule.name] = RuleActor(rule.kind, _best_parameters(problem, rule, actors.get(today or ""), seed))
    episodes = {rule.name: play(problem, actors[rule.name], problem.source.validation) for rule in problem.rules}

    today = today or max(episodes, key=lambda name: metric.merit(episodes[name]))
    yardstick = Yardstick(metric, guards_of(problem), episodes[today])
    for rule in problem.rules:
        for _ in range(MOST_GENTLER_STEPS):
            if rule.gentler and yardstick.excesses(episodes[rule.name]):
                actors[rule.name] = RuleActor(rule.kind, rule.gentler(actors[rule.name].parameters))
                episodes[rule.name] = play(problem, actors[rule.name], problem.source.validation)
    ranked = sorted(episodes, key=lambda name: yardstick.rank(episodes[name]), reverse=True)
    return TunedRules(
        parameters={
            rule.name: dict(zip(rule.parameter_names, np.array(actors[rule.name].parameters).tolist(), strict=True))
            for rule in problem.rules
        },
        validation={name: metric.mean(played) for name, played in episodes.items()},
        best=ranked[0],
        broken={name: list(yardstick.excesses(played)) for name, played in episodes.items()},
        proposed=next((name for name in ranked if yardstick.is_passed_by(episodes[name])), today),
        deployment=problem.deployment_facts() if isinstance(problem, Deploys) else None,
    )


def with_recommendation(rules: TunedRules, yardstick: Yardstick, policys: np.ndarray | None = None) -> TunedRules:
    """`policys` are the policy's episodes on validation, if there is a policy."""
    judged, metric = rules.copy(), yardstick.metric
    judged["chosen"] = rule = rules.get("proposed", rules["best"])
    if policys is not None:
        judged["broken"] = rules.get("broken", {}) | {POLICY: list(yardstick.excesses(policys))}
        if yardstick.is_passed_by(policys) and metric.merit(policys) > metric.sign * rules["validation"][rule]:
            judged["chosen"] = POLICY
    judged["recommended"] = judged["chosen"]
    return judged


def _yardstick(problem: Problem, today: RuleActor, tickets: np.ndarray) -> Yardstick:
    return Yardstick(problem.metric, guards_of(problem), play(problem, today, tickets))


def _best_parameters(problem: Problem, rule: Rule, today: RuleActor | None, seed: int) -> Parameters:
    """The best row of the rule's grid, a fit within its bounds, or the row along its axes that no change improves."""
    tickets = problem.source.tuning

    def generations_costs(rows: list[Parameters], rng: np.random.Generator) -> list[float]:
        drawn = rng.choice(tickets, max(len(tickets) // GENERATION_SHARE, min(len(tickets), 2)), replace=False)
        drawn["salt"] = np.where(drawn["randomised"], rng.integers(2**40, size=len(drawn)), drawn["salt"])
        return _costs(problem, rule, today, drawn, rows)

    if rule.bounds:
        return fitting.fit(rule.bounds, generations_costs, seed)
    if not rule.axes:
        found = rule.fit(lambda row: play(problem, RuleActor(rule.kind, row), tickets)) if rule.fit else rule.grid
        grid = [tuple(row) for row in found]
        return grid[np.argmin(_costs(problem, rule, today, tickets, grid))] if len(grid) > 1 else grid[0]

    cost = cache(lambda row: _costs(problem, rule, today, tickets, [row])[0])
    best, before = tuple(axis[len(axis) // 2] for axis in rule.axes), None
    while best != before:
        before = best
        for index, axis in enumerate(rule.axes):
            best = min([best, *((*best[:index], value, *best[index + 1 :]) for value in axis)], key=cost)
    return best


def _costs(
    problem: Problem, rule: Rule, today: RuleActor | None, tickets: np.ndarray, rows: Sequence[Parameters]
) -> list[float]:
    """The loss in the metric and, where there are guards, a penalty for coming near their limits."""
    metric = problem.metric
    play_row = partial(_play_row, problem, rule, tickets)
    played = [play_row(rows[0])]  # alone, since it may compile
    with ThreadPoolExecutor(os.process_cpu_count()) as threads:  # compiled simulators release the GIL
        played += threads.map(play_row, rows[1:])
    if today is None or not guards_of(problem):
        return [np.nan_to_num(-metric.merit(episodes), nan=np.inf) for episodes in played]
    yardstick = _yardstick(problem, today, tickets).tightened()
    scale = abs(metric.mean(yardstick.todays)) or 1.0
    return [EXCESS_WEIGHT * -kept - merit / scale for kept, merit in map(yardstick.rank, played)]


def _play_row(problem: Problem, rule: Rule, tickets: np.ndarray, row: Parameters) -> np.ndarray:
    return play(problem, RuleActor(rule.kind, row), tickets)
