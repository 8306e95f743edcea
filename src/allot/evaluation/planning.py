"""A plan for each instance of a user's file."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from allot.errors import UserError
from allot.evaluation.playing import Actor, next_moves, play_simulated
from allot.problems.problem import Problem
from allot.problems.protocols import Advises, DrawsPlans, LogsSteps, Plan, Row, WritesNamedPlans, WritesPlans
from allot.problems.simulated import SimulatedProblem


class Solution(NamedTuple):
    plan: Plan
    episodes: np.ndarray | None = None  # none where the plan only advises on the next moves
    step_log: Plan | None = None


def plan_file(problem: Problem, actor: Actor, with_log: bool = False) -> Solution:
    """The plan's picture is that of the first instance."""
    if with_log and not isinstance(problem, LogsSteps):
        raise UserError(f"env={problem.settings.name} keeps no log of steps. Leave out `log=`.")
    if isinstance(problem, Advises):
        return Solution(problem.advise(partial(next_moves, actor)))

    columns, rows_of = _plan_layout(problem)
    step_log = Plan(problem.log_columns, []) if with_log and isinstance(problem, LogsSteps) else None
    tickets = problem.source.planned
    rows: list[Row] = []
    episodes, picture = [], None
    for batch in problem.batches(tickets):
        played = play_simulated(problem, actor, tickets[batch])
        episodes.append(played.by_lane())
        for lane, key in enumerate(tickets["key"][batch].tolist()):
            state = played.state_of(lane)
            rows += rows_of(state, key)
            picture = picture or _picture(problem, state, key)
        if step_log is not None and isinstance(problem, LogsSteps):
            step_log.rows.extend(problem.step_log(played))
    return Solution(Plan(columns, rows, picture), np.concatenate(episodes), step_log)


def _plan_layout(problem: Problem) -> tuple[tuple[str, ...], Callable[[Any, int], Iterable[Row]]]:
    """The columns, and the function from an instance's final state and key to its rows."""
    if isinstance(problem, WritesNamedPlans):
        return problem.plan_columns, problem.named_plan
    if isinstance(problem, WritesPlans):
        plan = problem.plan
        return ("instance", *problem.plan_columns), lambda state, key: [(key + 1, *row) for row in plan(state)]
    raise UserError(
        f"env={problem.settings.name} has no plan to write: {type(problem).__name__} lacks `plan_columns` or `plan`. "
        "Use `allot evaluate` for scores."
    )


def _picture(problem: Problem, state: Any, key: int) -> Callable[[Any], None]:
    if isinstance(problem, DrawsPlans):
        return partial(problem.draw_plan, state=state, key=key)
    assert isinstance(problem, SimulatedProblem)
    return partial(problem.draw, state=state)
