"""Opening the policy that a user names, and playing it."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import torch
from pydantic import WrapValidator

from allot.errors import UserError
from allot.evaluation.choice import POLICY
from allot.evaluation.rule_book import RuleBook
from allot.evaluation.saved import Saved
from allot.evaluation.verdicts import called
from allot.networks.policy import Policy
from allot.runs import names
from allot.runs.mlflow_store import download_policy
from allot.settings import nearest
from allot.shown import spoken

# A setting that names a policy. From Python it may also be the policy itself.
PolicySource = Annotated[str, WrapValidator(lambda value, check: value if isinstance(value, Policy) else check(value))]


def load_policy(source: str | Policy) -> Policy:
    """`source` is a run folder, a policy file or `runs:/ID`."""
    if isinstance(source, Policy):
        return replace(source)  # with a memory of its own, so that the caller's episodes are not disturbed
    if _rules_at(source):
        raise UserError(f"{source} holds tuned rules, and no policy. `allot train` makes one.")
    if not source.startswith("runs:/"):
        return Policy.load(Path(source).expanduser())
    with TemporaryDirectory() as folder:
        return Policy.load(download_policy(source.removeprefix("runs:/").strip("/"), Path(folder)))


def load_saved(source: str | Policy) -> Saved:
    """A policy, or the rules of an evaluation that had none."""
    return RuleBook.load(path) if (path := _rules_at(source)) else load_policy(source)


def _rules_at(source: str | Policy) -> Path | None:
    if isinstance(source, Policy) or (Path(source).expanduser() / names.POLICY).exists():
        return None
    path = Path(source).expanduser()
    path = path / names.RULES if path.is_dir() else path
    return path if path.name == names.RULES and path.is_file() else None


def require_problem(env: Mapping[str, Any], command: str) -> None:
    """For a command that was given no policy."""
    if "name" not in env:
        raise UserError(f"`allot {command}` needs policy=RUN or, to use the rules alone, env=NAME.")


def followed(saved: Saved, rule: str | None) -> tuple[str, str]:
    """The name of the policy or rule to use, and a sentence that says why."""
    known = [*([POLICY] if isinstance(saved, Policy) else []), *saved.rules.get("parameters", ())]
    if rule is not None and rule not in known:
        raise UserError(f"rule={rule} is not one of {', '.join(known)}.{nearest(rule, known)}")
    recommended = saved.rules.get("recommended")
    name = rule or recommended or POLICY
    what = "the policy" if name == POLICY else f"the rule {name}"
    if recommended is None and rule is not None:
        return name, f"This follows {what}, as asked."
    if recommended is None:
        return (
            name,
            f"This follows {what}. Its file holds no recommendation: `allot evaluate` says if a rule is better.",
        )
    if name == recommended:
        hint = " To use the policy all the same, add rule=policy." if name != POLICY and POLICY in known else ""
        return name, f"This follows {what}, as recommended.{hint}"
    broken = spoken(", ".join(saved.rules.get("broken", {}).get(name, ())))
    warning = f" On validation it broke the guards on: {broken}." if broken else ""
    return name, f"This follows {what}, as asked. The recommendation is {called(recommended)}.{warning}"


def run_folder_of(source: str | Policy | None) -> Path | None:
    folder = Path(source).expanduser() if isinstance(source, str) else None
    return folder if folder and folder.is_dir() else None


@contextmanager
def threads_for(policy: Policy | None) -> Iterator[None]:
    """Only images need more than one. On a busy machine, threads mostly wait for each other."""
    callers = torch.get_num_threads()
    torch.set_num_threads(callers if policy and policy.network.spec.image else 1)
    try:
        yield
    finally:
        torch.set_num_threads(callers)
