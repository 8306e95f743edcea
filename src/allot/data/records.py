"""Mappings from JSON or YAML, checked by pydantic, with messages that say where a mistake stands."""

import difflib
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from allot.data.documents import NumberedDict, read_documents
from allot.data.text import NOT_UTF8, name_key, shortened
from allot.errors import UserError

SMALLEST, LARGEST = 1e-6, 1e12  # the ratio of any two numbers between these fits in 64 bits


def _not_a_truth_value(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("should be a number")
    return value


def _legible(name: str) -> str:
    if "\ufffd" in name:
        raise ValueError(NOT_UTF8)
    return name


Name = Annotated[str, Field(min_length=1), AfterValidator(_legible)]
Amount = Annotated[float, Field(ge=0, le=LARGEST), BeforeValidator(_not_a_truth_value)]
PositiveAmount = Annotated[float, Field(ge=SMALLEST, le=LARGEST), BeforeValidator(_not_a_truth_value)]


class Record(BaseModel):
    """One mapping of a document. Its first field is its id, and case and punctuation in keys do not matter."""

    model_config = ConfigDict(allow_inf_nan=False, coerce_numbers_to_str=True, str_strip_whitespace=True)
    noun: ClassVar[str]

    @classmethod
    def field_names(cls) -> tuple[str, ...]:
        return tuple(cls.model_fields)

    @model_validator(mode="before")
    @classmethod
    def _under_field_names(cls, written: Any, info: ValidationInfo) -> dict[str, Any]:
        if not isinstance(written, Mapping):
            raise ValueError(f"{shortened(repr(written))} should be a mapping of {', '.join(cls.field_names())}")
        keys, unused = _match_fields(cls, tuple(written))
        if info.context is not None:
            info.context.update(unused)
        return {name: written[key] for name, key in keys.items() if written[key] not in (None, "")}

    @model_validator(mode="after")
    def _lists_have_distinct_ids(self) -> Self:
        for value in vars(self).values():
            if isinstance(value, list) and value and isinstance(value[0], Record):
                _distinct_ids(value)
        return self


def read_mappings(path: Path, plural: str) -> list[Any]:
    """Each top-level value is one thing, a list of them, or a mapping with that list under `plural`."""
    things = []
    for value in read_documents(path):
        if isinstance(value, Mapping):
            value = next((inner for key, inner in value.items() if name_key(str(key)) == plural), value)
        things += value if isinstance(value, list) else [value]
    return things


def check_records[R: Record](written: Sequence[Any], kind: type[R], source: str) -> tuple[list[R], list[str]]:
    """The records, and a note on the fields that they do not use."""
    if not written:
        raise UserError(f"There is no {kind.noun} in {source}. Each needs {', '.join(kind.field_names())}.")
    unused: set[str] = set()
    try:
        records = TypeAdapter(list[kind]).validate_python(written, context=unused)  # type: ignore[valid-type]
        _distinct_ids(records)
    except ValidationError as error:
        raise _mistake(error.errors()[0], written, kind, source) from None
    except ValueError as error:
        raise UserError(f"{source}: {error}.") from None
    return records, [f"Fields that are not used: {shortened(', '.join(sorted(unused)), 200)}."] if unused else []


def locate(written: Sequence[Any], kind: type[Record], source: str, steps: Sequence[Any]) -> str:
    """The steps (0, "jobs", 1) become `a.yaml, line 7, scenario s, job b`."""
    line, names = "", []
    value: Any = written
    for step in steps:
        if isinstance(step, str):
            value, kind = _field(value, step), _kind_in(kind, step)
            continue
        value = value[step]
        if isinstance(value, NumberedDict):
            line = f", line {value.line}"
        given_id = _field(value, kind.field_names()[0])
        names.append(f"{kind.noun} {f'number {step + 1}' if given_id is None else shortened(str(given_id))}")
    return f"{source}{line}, {', '.join(names)}"


def _mistake(fault: Any, written: Sequence[Any], kind: type[Record], source: str) -> UserError:
    # The location alternates between a position in a list of records and a field of that record.
    steps, field, inner = [fault["loc"][0]], None, kind
    for name, position in zip(fault["loc"][1::2], [*fault["loc"][2::2], None], strict=False):
        if position is None or _kind_in(inner, name) is Record:
            field = name
            break
        steps += [name, position]
        inner = _kind_in(inner, name)
    complaint = fault["msg"].removeprefix("Value error, ").removeprefix("Input ")
    if fault["type"] == "missing":
        complaint = f"{field} is missing. A {inner.noun} has {', '.join(inner.field_names())}"
    elif field:
        complaint = f"{field} is {shortened(repr(fault['input']))}: {complaint}"
    return UserError(f"{locate(written, kind, source, steps)}: {complaint}.")


def _kind_in(kind: type[Record], field: str) -> type[Record]:
    """The kind of record that a field lists, or else `Record` itself."""
    listed = get_args(kind.model_fields[field].annotation)
    return listed[0] if listed and isinstance(listed[0], type) and issubclass(listed[0], Record) else Record


def _field(written: Any, name: str) -> Any:
    pairs = written.items() if isinstance(written, Mapping) else ()
    return next((value for key, value in pairs if name_key(str(key)) == name_key(name)), None)


def _distinct_ids(records: Sequence[Record]) -> None:
    noun, id_field = records[0].noun, records[0].field_names()[0]
    positions: dict[str, int] = {}
    for position, record in enumerate(records, 1):
        name = getattr(record, id_field)
        if (earlier := positions.setdefault(name, position)) != position:
            raise ValueError(
                f"{noun}s number {earlier} and {position} have the same id, {shortened(name)}. Give each its own"
            )


@lru_cache(maxsize=256)
def _match_fields(kind: type[Record], keys: tuple[Any, ...]) -> tuple[dict[str, Any], list[str]]:
    """The key under which each field is written, and the other keys, unless one looks like a typo."""
    names = {name_key(name): name for name in kind.field_names()}
    matched: dict[str, Any] = {}
    unused = []
    for key in keys:
        name = names.get(name_key(str(key)))
        if name in matched:
            raise ValueError(f"{matched[name]} and {key} are the same field; keep one")
        if name:
            matched[name] = key
        else:
            unused.append(shortened(str(key)))
    absent = [spelt for spelt, name in names.items() if name not in matched]
    for key in unused:
        similar = difflib.get_close_matches(name_key(key), absent, n=1, cutoff=0.7)
        if meant := similar or [spelt for spelt in absent if spelt in name_key(key)]:
            raise ValueError(f"{key} is not a field. Write {names[meant[0]]} if that is meant, or else remove it")
    return matched, unused
