"""The settings that every problem has. Their defaults are in the problem's own `env/NAME.yaml`."""

from collections.abc import Collection, Mapping
from typing import Any, ClassVar, NamedTuple, Self

from pydantic import Field, NonNegativeFloat, PrivateAttr, model_validator

from allot.data.seen import Exposure
from allot.secrets import SECRETS_KEY, revealed
from allot.settings import Settings


class Inherited(NamedTuple):
    """What a stored policy brings to a problem, besides its settings."""

    exposures: tuple[Exposure, ...] = ()  # the records that it has seen
    figures: Mapping[str, Any] = {}  # its values of `file_figures`, for a file that does not give them


class ProblemSettings(Settings):
    name: str
    validation_instances: int = Field(ge=2, le=100_000)
    test_instances: int = Field(ge=2, le=100_000)
    today: str | None = None  # in place of the problem's own
    guards: dict[str, NonNegativeFloat | None] = Field({})  # changes to its margins; None lifts a guard

    searchable: ClassVar[tuple[str, ...]] = ()  # keys that change how a policy plays, but not what is scored
    rules_depend_on: ClassVar[tuple[str, ...]] = ()  # keys that give the rules' tuned parameters their meaning
    for_one_file: ClassVar[tuple[str, ...]] = ()  # keys that are null again when a policy meets another file
    file_figures: ClassVar[tuple[str, ...]] = ()  # likewise, but kept for a file that does not give them itself
    before_added: ClassVar[Mapping[str, Any]] = {}  # what stored settings mean that are older than these keys

    _inherited: Inherited = PrivateAttr(Inherited())
    _given: Mapping[str, Any] = PrivateAttr({})

    @classmethod
    def for_problem(cls, values: Mapping[str, Any], inherited: Inherited | None = None) -> Self:
        """The checked settings. They hold the real values of secrets, and remember not to store them."""
        settings = cls.checked(revealed(values), "env")
        settings._inherited, settings._given = inherited or Inherited(), values
        return settings

    @property
    def inherited(self) -> Inherited:
        return self._inherited

    def as_stored(self) -> dict[str, Any]:
        """Plain data, with references in place of secrets."""
        return self.model_dump(mode="json") | {key: value for key, value in self._given.items() if key == SECRETS_KEY}

    @classmethod
    def check_stored(cls, stored: Mapping[str, Any], typed: Collection[str]) -> None:
        """Refuse values from a saved file that would run code, unless the user has typed their keys."""


class LevelledSettings(ProblemSettings):
    """Instances come from a named level of the generator, or from a file."""

    data: str | None
    level: str | None
    levels: dict[str, Any]

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.level is not None and self.data is not None:
            raise ValueError("env.level chooses generated instances and env.data a file; give only one")
        if self.level is not None and self.level not in self.levels:
            raise ValueError(f"level={self.level} is not one of {', '.join(self.levels)}")
        return self
