"""Today's way and the guards against it, as the problem declares them and the user changes them."""

from allot.errors import UserError
from allot.metric import Guard
from allot.problems.problem import Problem
from allot.settings import nearest


def today_of(problem: Problem) -> str | None:
    today, names = problem.settings.today or problem.today, [rule.name for rule in problem.rules]
    if today is not None and today not in names:
        raise UserError(f"env.today={today} is not one of the rules: {', '.join(names)}.{nearest(today, names)}")
    return today


def guards_of(problem: Problem) -> tuple[Guard, ...]:
    measures = {metric.name: metric for metric in (problem.metric, *problem.reported)}
    guards = []
    for name, margin in {**problem.guards, **problem.settings.guards}.items():
        if name not in measures:
            known, hint = ", ".join(measures), nearest(name, measures)
            raise UserError(f"env.guards.{name} is not one of the problem's `reported` measures: {known}.{hint}")
        if margin is None:
            continue
        if measures[name].is_share and margin >= 1:
            raise UserError(f"env.guards.{name}={margin:g} would allow anything. For one point, give 0.01.")
        if not measures[name].is_share and margin < 1:
            raise UserError(f"env.guards.{name}={margin:g} must be a ratio of at least 1. For 25% worse, give 1.25.")
        guards.append(Guard(measures[name], margin))
    return tuple(guards)
