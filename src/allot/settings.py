"""Checked settings. Defaults live in `conf/`; the classes built on `Settings` say what is allowed."""

import difflib
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from allot.errors import UserError

_PACKAGE = Path(__file__).parent
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parents[1] / "conf"  # installed, or a checkout

Share = Annotated[float, Field(ge=0, le=1)]
# A whole number stays whole, so that it is stored and shown as it was typed.
PositiveNumber = Annotated[float, Field(gt=0), AfterValidator(lambda value: int(value) if value % 1 == 0 else value)]


def _as_column(value: Any) -> Any:
    if value is True:
        raise ValueError("give a column's name, null to recognise usual names, or false to use none")
    return "" if value is False else value


# A column's name; None recognises the usual names; "" (typed as false) uses no column.
ColumnName = Annotated[str | None, BeforeValidator(_as_column)]


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)

    @classmethod
    def checked(cls, values: Mapping[str, Any], group: str = "") -> Self:
        """Build the settings, or name the first wrong key as the user would type it: `group.key`."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            # A mistyped key may also leave the right one missing, and is then the more useful of the two.
            fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
            key = ".".join(str(part) for part in (group, *fault["loc"]) if part != "")
            if fault["type"] == "extra_forbidden":
                *path, name = fault["loc"]
                siblings: Any = values
                for part in path:
                    siblings = siblings.get(part, siblings) if isinstance(siblings, Mapping) else {}
                known = {*map(str, siblings), *(() if path else cls.model_fields)} - {name}
                raise UserError(f"{key} is not a setting.{nearest(str(name), known)}") from None
            if fault["type"] == "missing":
                raise UserError(f"{key} is needed.") from None
            given = "" if isinstance(fault["input"], Mapping) else f"={fault['input']}"
            options = re.findall("'(.*?)'", fault["ctx"]["expected"]) if fault["type"] == "literal_error" else ()
            complaint = fault["msg"].removeprefix("Value error, ")
            raise UserError(f"{key}{given}: {complaint}.{nearest(str(fault['input']), options)}") from None


def nearest(word: str, known: Iterable[str]) -> str:
    """A sentence that suggests the closest known word, or nothing."""
    matches = difflib.get_close_matches(word, list(known), n=1)
    return f" Did you mean {matches[0]}?" if matches else ""


def overlay(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in changes.items():
        are_groups = isinstance(value, Mapping) and isinstance(merged.get(key), Mapping)
        merged[key] = overlay(merged[key], value) if are_groups else value
    return merged


def dotted(settings: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Each value under the key that would be typed for it, such as `env.gpus.count`."""
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        is_group = isinstance(value, Mapping) and value
        flat |= dotted(value, f"{prefix}{key}.") if is_group else {f"{prefix}{key}": value}
    return flat


def nested(flat: Mapping[str, Any]) -> dict[str, Any]:
    """The reverse of `dotted`."""
    settings: dict[str, Any] = {}
    for key, value in flat.items():
        for name in reversed(key.split(".")):
            value = {name: value}
        settings = overlay(settings, value)
    return settings


def key_of(override: str) -> str:
    """The key of KEY=VALUE, without Hydra's marks for adding and removing."""
    return override.lstrip("+~").partition("=")[0]
