"""Give the rules their best chance: tune them on training instances, and pick the best on validation."""

from functools import cache
from typing import TypedDict

import numpy as np

from allot.evaluation.playing import RuleActor, play
from allot.problems.problem import Parameters, Problem, Rule


class TunedRules(TypedDict):
    """Plain data, saved with the policy."""

    parameters: dict[str, dict[str, float]]
    validation: dict[str, float]
    best: str


def as_tuned(problem: Problem, rules: TunedRules, name: str) -> RuleActor:
    kind = next(rule.kind for rule in problem.rules if rule.name == name)
    return RuleActor(kind, tuple(rules["parameters"][name].values()))


def tune_rules(problem: Problem) -> TunedRules:
    metric = problem.metric
    parameters, validation = {}, {}
    for rule in problem.rules:
        best = _best_parameters(problem, rule)
        parameters[rule.name] = dict(zip(rule.parameter_names, np.array(best).tolist(), strict=True))
        validation[rule.name] = metric.mean(play(problem, RuleActor(rule.kind, best), problem.source.validation))
    best_rule = max(validation, key=lambda name: metric.sign * validation[name])
    return TunedRules(parameters=parameters, validation=validation, best=best_rule)


def _best_parameters(problem: Problem, rule: Rule) -> Parameters:
    """The best row of the rule's grid or, along axes, the row that no change of one parameter improves."""

    def play_on_training(row: Parameters) -> np.ndarray:
        return play(problem, RuleActor(rule.kind, row), problem.source.tuning)

    @cache
    def merit(row: Parameters) -> float:
        return problem.metric.merit(play_on_training(row))

    if not rule.axes:
        grid = [tuple(row) for row in (rule.fit(play_on_training) if rule.fit else rule.grid)]
        return max(grid, key=merit) if len(grid) > 1 else grid[0]
    best, before = tuple(axis[len(axis) // 2] for axis in rule.axes), None
    while best != before:
        before = best
        for index, axis in enumerate(rule.axes):
            best = max([best, *((*best[:index], value, *best[index + 1 :]) for value in axis)], key=merit)
    return best
