"""Give the rules their best chance: tune them on training instances, and pick the best on validation."""

from typing import TypedDict

from allot.problems.problem import Problem


class TunedRules(TypedDict):
    """Plain data, saved with the policy."""

    parameters: dict[str, dict[str, float]]
    validation: dict[str, float]
    best: str


def tune_rules(problem: Problem) -> TunedRules:
    metric, instances = problem.metric, problem.instances
    parameters, validation = {}, {}
    for rule in problem.rules:
        grid = problem.grid(rule)
        best = grid[0]
        if len(grid) > 1:
            best = max(grid, key=lambda row: metric.merit(problem.play_rule(rule.kind, row, instances.tuning)))
        parameters[rule.name] = dict(zip(rule.parameter_names, best, strict=True))
        validation[rule.name] = metric.mean(problem.play_rule(rule.kind, best, instances.validation))
    best_rule = max(validation, key=lambda name: metric.sign * validation[name])
    return TunedRules(parameters=parameters, validation=validation, best=best_rule)
