"""Give the rules their best chance: tune them on training instances, and pick the best on validation."""

from functools import cache
from typing import TypedDict

from allot.problems.problem import Problem, Rule


class TunedRules(TypedDict):
    """Plain data, saved with the policy."""

    parameters: dict[str, dict[str, float]]
    validation: dict[str, float]
    best: str


def as_tuned(problem: Problem, rules: TunedRules, name: str) -> tuple[int, tuple[float, ...]]:
    """A rule's kind and parameters."""
    return next(rule.kind for rule in problem.rules if rule.name == name), tuple(rules["parameters"][name].values())


def tune_rules(problem: Problem) -> TunedRules:
    metric, instances = problem.metric, problem.instances
    parameters, validation = {}, {}
    for rule in problem.rules:
        best = _best_parameters(problem, rule)
        parameters[rule.name] = dict(zip(rule.parameter_names, best, strict=True))
        validation[rule.name] = metric.mean(problem.play_rule(rule.kind, best, instances.validation))
    best_rule = max(validation, key=lambda name: metric.sign * validation[name])
    return TunedRules(parameters=parameters, validation=validation, best=best_rule)


def _best_parameters(problem: Problem, rule: Rule) -> tuple[float, ...]:
    """The best row of the rule's grid or, along axes, the row that no change of one parameter improves."""

    @cache
    def merit(row: tuple[float, ...]) -> float:
        return problem.metric.merit(problem.play_rule(rule.kind, row, problem.instances.tuning))

    if not rule.axes:
        grid = problem.grid(rule)
        return max(grid, key=merit) if len(grid) > 1 else grid[0]
    best, before = tuple(axis[len(axis) // 2] for axis in rule.axes), None
    while best != before:
        before = best
        for index, axis in enumerate(rule.axes):
            best = max([best, *((*best[:index], value, *best[index + 1 :]) for value in axis)], key=merit)
    return best
