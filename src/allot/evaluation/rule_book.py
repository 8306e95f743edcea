"""Tuned rules and their recommendation, saved without a policy."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from allot.data.seen import Exposure
from allot.errors import UserError
from allot.networks.policy import loaded_exposures, stored_exposures
from allot.problems.problem import Problem
from allot.problems.registry import stored_settings
from allot.runs import tensor_files

FORMAT_VERSION = 1
KIND = "file of rules"


@dataclass
class RuleBook:
    """It serves wherever a policy does, and has the same fields apart from the network's."""

    env: dict[str, Any]
    rules: dict[str, Any]
    data_hash: str | None
    exposures: tuple[Exposure, ...]

    @classmethod
    def of(cls, problem: Problem, rules: Any) -> Self:
        return cls(stored_settings(problem), dict(rules), problem.source.data_hash, problem.source.exposures)

    def encoded(self) -> bytes:
        content = vars(self) | {"exposures": stored_exposures(self.exposures)}
        return tensor_files.encoded({"kind": KIND, "format_version": FORMAT_VERSION, **content})

    @classmethod
    def load(cls, path: Path) -> Self:
        content = tensor_files.load(path, KIND, FORMAT_VERSION)
        try:
            return cls(content["env"], content["rules"], content["data_hash"], loaded_exposures(content["exposures"]))
        except LookupError, TypeError, ValueError:
            raise UserError(f"{path} is damaged.") from None
