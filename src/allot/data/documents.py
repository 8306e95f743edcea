"""JSON, JSON Lines and YAML files as plain data. Loading runs no code."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

import yaml

from allot.data.formats import YAML_SUFFIXES
from allot.data.text import format_suffix, read_text, shortened
from allot.errors import UserError

MAX_JSON_MEGABYTES = 128
MAX_YAML_MEGABYTES = 16
MAX_YAML_DEPTH = 50
MAX_YAML_VALUES = 2_000_000  # with every alias expanded

_NOT_BLANK = re.compile(r"\S")


class NumberedDict(dict[Any, Any]):
    """A mapping that knows the line on which it starts."""

    line: int


def read_documents(path: Path) -> list[Any]:
    """Every top-level value of the file: one for JSON, one a line for JSON Lines, one a document for YAML.

    All mappings of YAML and the top-level ones of JSON know their line. YAML scalars other than null stay text, for
    the caller to convert: YAML's own guesses would make 8 of the id `010` and false of `no`.
    """
    if format_suffix(path) in YAML_SUFFIXES:
        return _yaml_values(path, read_text(path, MAX_YAML_MEGABYTES))
    return list(_json_values(path, read_text(path, MAX_JSON_MEGABYTES)))


def _json_values(path: Path, text: str) -> Iterator[Any]:
    decoder = json.JSONDecoder(object_pairs_hook=_without_repeats)
    line, start, end = 1, 0, 0
    while found := _NOT_BLANK.search(text, end):
        line += text.count("\n", start, found.start())
        start = found.start()
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            within = f", in the value that starts on line {line}" if error.lineno != line else ""
            raise UserError(
                f"{path}, line {error.lineno}, column {error.colno}: not valid JSON ({error.msg}){within}. "
                "JSON needs double quotes and closed brackets, and allows no comments or trailing commas."
            ) from None
        except RecursionError:
            raise UserError(f"{path}, line {line}: the value is nested hundreds of levels deep.") from None
        except ValueError as error:
            raise UserError(f"{path}, in the value that starts on line {line}: {error}.") from None
        if isinstance(value, dict):
            value = NumberedDict(value)
            value.line = line
        yield value


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        repeated = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise ValueError(f"{shortened(repeated)} is given twice in one object; keep one")
    return mapping


class _TextLoader(yaml.CSafeLoader):
    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {  # type: ignore[misc]
        first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":null", ":merge"))]
        for first, resolvers in yaml.CSafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_text(self, node: yaml.ScalarNode) -> str:
        return self.construct_scalar(node)

    def construct_record(self, node: yaml.MappingNode) -> NumberedDict:
        record = NumberedDict(self.construct_mapping(node))
        record.line = node.start_mark.line + 1
        return record


_TextLoader.add_constructor("tag:yaml.org,2002:map", _TextLoader.construct_record)
for _tag in ("bool", "int", "float", "timestamp"):
    _TextLoader.add_constructor(f"tag:yaml.org,2002:{_tag}", _TextLoader.construct_text)


def _yaml_values(path: Path, text: str) -> list[Any]:
    try:
        _check_yaml_shape(text)
        return [value for value in yaml.load_all(text, _TextLoader) if value is not None]
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        hint = " Indent with spaces, not tabs." if "\t" in text else ""
        raise UserError(f"{path}{line}: not usable YAML: {error.problem}.{hint}") from None
    except yaml.YAMLError as error:
        raise UserError(f"{path} is not usable YAML: {str(error).splitlines()[0]}.") from None
    except RecursionError:
        raise UserError(f"{path}: its aliases are nested hundreds of levels deep.") from None


@dataclass
class _OpenCollection:
    anchor: str | None
    values_before: int
    is_mapping: bool
    children: int = 0
    keys: set[str] = field(default_factory=set)


def _check_yaml_shape(text: str) -> None:
    """Refuse repeated keys, deep nesting and alias bombs from the parser's events, before anything is built."""
    values = 0
    sizes: dict[str | None, int] = {}  # of what each anchor stands for
    around: list[_OpenCollection] = []
    for event in yaml.parse(text, _TextLoader):
        if isinstance(event, yaml.CollectionEndEvent):
            closed = around.pop()
            sizes[closed.anchor] = values - closed.values_before
        if not isinstance(event, yaml.NodeEvent):
            continue
        problem = None
        if around:
            parent = around[-1]
            parent.children += 1
            if parent.is_mapping and parent.children % 2 and isinstance(event, yaml.ScalarEvent):
                if event.value in parent.keys:
                    problem = f"{shortened(event.value)} is given twice in one mapping; keep one"
                parent.keys.add(event.value)
        if isinstance(event, yaml.CollectionStartEvent):
            around.append(_OpenCollection(event.anchor, values, isinstance(event, yaml.MappingStartEvent)))
            sizes[event.anchor] = MAX_YAML_VALUES  # until it closes, an alias to it would never end
        values += sizes.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        if len(around) > MAX_YAML_DEPTH:
            problem = f"it is nested more than {MAX_YAML_DEPTH} levels deep"
        if values > MAX_YAML_VALUES:
            problem = f"with its aliases expanded it has more than {MAX_YAML_VALUES:,} values; use JSON Lines"
        if problem:
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=event.start_mark)  # type: ignore[arg-type]
