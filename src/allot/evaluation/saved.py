"""The problem of a saved policy or of saved rules, with any changes, and what of it may be scored."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, cast

from allot.data.seen import DataFile, Exposure
from allot.errors import UserError
from allot.evaluation.choice import POLICY
from allot.evaluation.playing import play
from allot.evaluation.rule_book import RuleBook
from allot.evaluation.rules import TunedRules, tune_rules, validation_yardstick, with_recommendation
from allot.networks.policy import Policy
from allot.problems.guards import today_of
from allot.problems.problem import Problem
from allot.problems.registry import as_of_today, check_stored, make_problem, problem_class, refuse_idle
from allot.problems.settings import Inherited
from allot.problems.source import Sample
from allot.secrets import keep_secret
from allot.settings import dotted, overlay

Saved = Policy | RuleBook
SCORE_ALL = "To score what it has seen all the same, add include_seen=true."
RULES_KEPT = "The rules keep the parameters tuned in training, and the best is the one chosen there."
RULES_RETUNED = {
    Policy: "The rules were tuned again for these settings. `solve` and `export` still use the saved ones.",
    RuleBook: "The rules were tuned again for these settings. To use them, give this evaluation's folder as policy=.",
}


def problem_of(policy: Saved, changes: Mapping[str, Any], exposures: tuple[Exposure, ...] | None = None) -> Problem:
    """The problem that the policy was trained on, with some settings changed. By default it knows what was seen."""
    settings = as_of_today(policy.env)
    if changes.get("name", settings["name"]) != settings["name"]:
        raise UserError(f"This policy is for env={settings['name']}. Leave out env.name.")
    check_stored(settings, dotted(changes))
    # A file and a level are two sources of instances: giving one replaces the other.
    for given, replaced in (("data", "level"), ("level", "data")):
        if changes.get(given) is not None and replaced in settings:
            settings[replaced] = None

    exposures = (policy.exposures or ()) if exposures is None else exposures
    declared, figures = problem_class(settings["name"]).Settings, {}
    data = changes.get("data", settings.get("data"))
    if data is not None and _is_another_file(policy, data, exposures, was_typed="data" in changes):
        stored = {key: settings[key] for key in declared.file_figures if key not in changes}
        figures = {key: value for key, value in stored.items() if value is not None}
        settings |= dict.fromkeys((*declared.for_one_file, *declared.file_figures))
    inherited = Inherited(exposures, figures)
    problem = make_problem(inherited=inherited, **overlay(settings, keep_secret(changes, like=settings)))
    refuse_idle(problem, changes)
    if isinstance(policy, Policy):
        check_fit(policy, problem)
    return problem


def _is_another_file(policy: Saved, data: str, exposures: tuple[Exposure, ...], was_typed: bool) -> bool:
    """The run's own file stays its own when it grows, unless the user hands it over as new data."""
    file = DataFile.at(str(data))
    if file.digest.sha256 == policy.data_hash:
        return False
    return was_typed or not any(file.starts_with(exposure.file) for exposure in exposures)


def check_fit(policy: Policy, problem: Problem) -> None:
    if problem.feature_version != policy.feature_version:
        raise UserError(
            f"This policy was trained on version {policy.feature_version} of the features of {problem.settings.name}, "
            f"and this release has version {problem.feature_version}."
        )
    if not policy.network.spec.accepts(problem.spec):
        raise UserError(f"The policy takes observations of {policy.network.spec}; this problem gives {problem.spec}.")


def prepare_contest(
    policy: Saved, changes: Mapping[str, Any], include_seen: bool = False
) -> tuple[Problem, TunedRules, Sample]:
    """The problem, the rules and the instances on which to judge a saved policy."""
    exposures = () if include_seen else exposures_of(policy, changes.get("data"))
    problem = problem_of(policy, changes, exposures or ())
    source, rules = problem.source, _with_todays_way(problem, cast(TunedRules, policy.rules))
    retuned = source.test._replace(notes=(*source.test.notes, RULES_RETUNED[type(policy)]))
    if source.file is None:
        if include_seen:
            raise UserError("include_seen=true applies only to a file. Generated test instances are never seen.")
        return (problem, choose_anew(problem, policy), retuned) if changes else (problem, rules, source.test)

    is_runs_file, is_unchanged = "data" not in changes, source.data_hash == policy.data_hash
    if exposures is None and is_runs_file:
        raise UserError(
            f"{source.file.path} has changed since training, and this policy does not record what it saw. {SCORE_ALL}"
        )
    if is_runs_file and not include_seen:
        if is_unchanged and not changes and len(source.test.tickets):
            return problem, rules, source.test
        if changes and all(map(len, (source.tuning, source.validation, source.test.tickets))):
            return problem, choose_anew(problem, policy), retuned

    _refuse_unfair_rules(policy, problem)
    if not len(source.unseen.tickets):
        raise UserError(
            f"The policy was trained or validated on all that these settings use of {source.file.path}, so nothing is "
            f"left to score. Give newer data as env.data=FILE. {SCORE_ALL}"
        )
    notes = list(source.unseen.notes)
    if is_runs_file and not is_unchanged:
        notes.insert(0, f"{source.file.path.name} has changed since training.")
    if include_seen:
        notes.append("As asked, these scores include what the policy was trained on, which flatters it.")
    if exposures is None:
        notes.append("This policy does not record what it saw. Make sure that it was not trained on this file.")
    return problem, rules, source.unseen._replace(notes=(*notes, RULES_KEPT))


def _with_todays_way(problem: Problem, rules: TunedRules) -> TunedRules:
    """The settings may name another today's way than the saved rules had, with nothing about it to tune."""
    today = next((rule for rule in problem.rules if rule.name == today_of(problem)), None)
    if today is None or today.axes or today.fit or today.bounds or len(today.grid) > 1:
        return rules
    todays = {today.name: dict(zip(today.parameter_names, today.grid[0], strict=True))}
    known = {POLICY, *(rule.name for rule in problem.rules)}
    gone = {key: today.name for key in ("best", "proposed", "chosen") if rules.get(key, POLICY) not in known}
    return cast(TunedRules, {**rules, "parameters": rules["parameters"] | todays, **gone})


def choose_anew(problem: Problem, saved: Saved | None = None, seed: int = 0) -> TunedRules:
    """Tune the rules, and recommend one of them or the policy."""
    rules = tune_rules(problem, seed)
    policys = play(problem, saved.act, problem.source.validation) if isinstance(saved, Policy) else None
    return with_recommendation(rules, validation_yardstick(problem, rules), policys)


def _refuse_unfair_rules(policy: Saved, problem: Problem) -> None:
    settings = problem.settings.as_stored()
    for key in problem.settings.rules_depend_on:
        if settings[key] != policy.env.get(key):
            raise UserError(
                f"The rules were tuned for another env.{key}, and would be judged unfairly. Train with it, or tune "
                f"them with it: allot evaluate env={settings['name']} env.{key}=VALUE env.data=FILE"
            )


def exposures_of(policy: Saved, other_data: str | None = None) -> tuple[Exposure, ...] | None:
    """What the policy has seen. Format 1 has only a file's hash, so that file is looked for; without it, None."""
    if policy.exposures is not None:
        return policy.exposures
    for data in filter(None, (policy.env.get("data"), other_data)):
        path = Path(str(data)).expanduser()
        if content := _start_with_hash(path, policy.data_hash):
            with TemporaryDirectory() as folder:
                (copy := Path(folder) / path.name).write_bytes(content)
                return problem_of(policy, {"data": str(copy)}, ()).source.exposures
    return None


def _start_with_hash(path: Path, sha256: str | None) -> bytes | None:
    """The file as it was before lines were added to it, if any were."""
    if not path.is_file():
        return None
    content, digest, size = path.read_bytes(), hashlib.sha256(), 0
    if hashlib.sha256(content).hexdigest() == sha256:
        return content
    for line in content.splitlines(keepends=True):
        digest.update(line)
        size += len(line)
        if digest.hexdigest() == sha256:
            return content[:size]
    return None
