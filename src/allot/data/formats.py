"""Whether a file holds a table or documents. This module does not import pandas."""

import json
from collections.abc import Collection
from pathlib import Path

from allot.data.text import MAX_LINE_CHARACTERS, MAX_MEGABYTES, format_suffix, name_key, open_text

JSON_LINES_SUFFIXES = (".jsonl", ".ndjson")
YAML_SUFFIXES = (".yaml", ".yml")
DOCUMENT_SUFFIXES = (".json", *JSON_LINES_SUFFIXES, *YAML_SUFFIXES)
TYPED_TABLE_SUFFIXES = (*JSON_LINES_SUFFIXES, ".parquet", ".xlsx")  # their cells are not just text
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", *TYPED_TABLE_SUFFIXES)


def is_table(path: Path, document_keys: Collection[str] = ()) -> bool:
    """JSON Lines are a table unless the first line has one of `document_keys`, such as a scenario's `jobs`."""
    suffix = format_suffix(path)
    if suffix not in JSON_LINES_SUFFIXES or not document_keys:
        return suffix in TABLE_SUFFIXES
    with open_text(path, MAX_MEGABYTES) as stream:
        start = stream.read(MAX_LINE_CHARACTERS).lstrip()
    try:
        first, _ = json.JSONDecoder().raw_decode(start)
    except ValueError, RecursionError:
        return False  # too long for a row, or a mistake that the reader of documents will name
    return isinstance(first, dict) and set(map(name_key, first)).isdisjoint(map(name_key, document_keys))
