"""Evaluate a saved policy, or have it plan."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, cast

from allot.errors import UserError
from allot.evaluation.contest import compare, with_search
from allot.evaluation.results import Results
from allot.evaluation.rules import TunedRules, as_tuned, tune_rules
from allot.evaluation.search import search_notes
from allot.networks.policy import Policy
from allot.problems.problem import Problem
from allot.problems.registry import make_problem, overlay, problem_class


def problem_of(policy: Policy, changes: Mapping[str, Any]) -> Problem:
    """The problem that the policy was trained on, with some settings changed."""
    settings = dict(policy.env)
    if changes.get("name", settings["name"]) != settings["name"]:
        raise UserError(f"This policy is for env={settings['name']}. Leave out env.name.")
    # A file and a level are two sources of instances: giving one replaces the other.
    for given, replaced in (("data", "level"), ("level", "data")):
        if changes.get(given) is not None and replaced in settings:
            settings[replaced] = None
    kind = problem_class(settings["name"])
    kind.check_stored(settings, changes)
    if "data" in changes:
        settings |= dict.fromkeys(kind.split_by)
    problem = make_problem(**overlay(settings, changes))
    if problem.feature_version != policy.feature_version:
        raise UserError(
            f"This policy was trained on version {policy.feature_version} of the features of {settings['name']}, "
            f"and this release has version {problem.feature_version}."
        )
    problem.refuse_idle(changes)
    check_fit(policy, problem)
    return problem


def check_fit(policy: Policy, problem: Problem) -> None:
    if not policy.network.spec.accepts(problem.spec):
        raise UserError(f"The policy takes observations of {policy.network.spec}; this problem gives {problem.spec}.")


def evaluate(
    policy: Policy, changes: Mapping[str, Any], search: int | None = None, exact_seconds: float | None = None
) -> tuple[Problem, Results]:
    """Score the run's test instances or, if `changes` names a file, all of that file."""
    problem, notes = problem_of(policy, changes), []
    rules, tickets = cast(TunedRules, policy.rules), problem.instances.test
    same_data = problem.data_hash == policy.data_hash
    if changes.get("data") is not None:
        for key in problem.rules_depend_on:
            if problem.stored_settings()[key] != policy.env[key]:
                raise UserError(
                    f"The rules were tuned for another env.{key}, and would be judged unfairly. Train with it."
                )
        tickets = problem.instances.everything
        notes.append("The rules keep the parameters tuned in training, and the best is the one chosen there.")
        if same_data:
            notes.append(
                "The policy was trained on the earlier part of this file. Leave out env.data to score the unseen part."
            )
    elif problem.data is not None and not same_data:
        raise UserError(f"{problem.data} has changed since training. Give it as env.data to score all of it.")
    elif changes:
        problem.check_for_training()
        _refuse_seen_test(problem, policy)
        rules = tune_rules(problem)
    if search is not None:  # whatever can be refused is refused before the long work
        notes += search_notes(problem, tickets, search)
    best_rule = as_tuned(problem, rules, rules["best"])
    solved = None if exact_seconds is None else problem.solve_exactly(*best_rule, tickets, exact_seconds)
    results = replace(compare(problem, policy, rules, tickets, tuple(notes)), solved=solved)
    return problem, results if search is None else with_search(results, problem, policy, search)


def _refuse_seen_test(problem: Problem, policy: Policy) -> None:
    if problem.test_begins is not None and problem.test_begins < (problem_of(policy, {}).test_begins or 0):
        keys = " or ".join(f"env.{key}" for key in problem.split_by)
        raise UserError(
            f"With these settings the test would reach back into jobs that the run has seen. Lower {keys}, "
            "or give the file as env.data to score all of it."
        )
