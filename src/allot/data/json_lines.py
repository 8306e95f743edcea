"""JSON Lines of flat objects, read by Arrow. That is many times faster than `documents`, which names any mistake."""

import io
import json
import re
from itertools import chain

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

_SAMPLE_LINES = 1_000
_ARROW_TYPES = {
    frozenset[type](): pa.string(),
    frozenset([str]): pa.string(),
    frozenset([bool]): pa.bool_(),
    frozenset([int]): pa.int64(),
    frozenset([float]): pa.float64(),
    frozenset([int, float]): pa.float64(),
}


def read_flat_objects(text: str, max_keys: int) -> tuple[dict[str, pd.Series], np.ndarray] | None:
    """Each key's cells as text, and the rows' lines. None unless every line has the keys and types of the first."""
    lines = pc.utf8_trim_whitespace(pc.split_pattern(pa.array([text], pa.large_string()), "\n").flatten())
    is_row = pc.not_equal(lines, "")
    lines = lines.filter(is_row)
    if not pc.all(pc.and_(pc.starts_with(lines, "{"), pc.ends_with(lines, "}"))).as_py():
        return None
    try:
        schema = _schema(lines[:_SAMPLE_LINES].to_pylist(), max_keys)
        # With a schema, Arrow does not guess that text is a date.
        options = pyarrow.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="error")
        table = pyarrow.json.read_json(io.BytesIO(text.encode()), parse_options=options)
        table.validate(full=True)
    except ValueError, RecursionError, pa.ArrowException:
        return None
    if table.num_rows != len(lines):
        return None
    cells = {key: _as_text(key, table[key], lines) for key in table.column_names}
    return cells, np.flatnonzero(is_row) + 1


def _schema(lines: list[str], max_keys: int) -> pa.Schema:
    records = [json.loads(line) for line in lines]
    keys = dict.fromkeys(chain.from_iterable(records))
    if not 0 < len(keys) <= max_keys:
        raise ValueError("no table")
    types = {key: frozenset(type(each[key]) for each in records if each.get(key) is not None) for key in keys}
    if not set(types.values()) <= _ARROW_TYPES.keys():
        raise ValueError("nested or mixed values")
    return pa.schema({key: _ARROW_TYPES[found] for key, found in types.items()})


def _as_text(key: str, values: pa.ChunkedArray, lines: pa.Array) -> pd.Series:
    if values.type in (pa.float64(), pa.bool_()):
        text = pa.array([None if value is None else str(value) for value in values.to_pylist()], pa.large_string())
    else:
        text = values.cast(pa.large_string())
    if values.type == pa.float64():
        # Among fractions, Arrow makes 7.0 of the id 7.
        spelt = "|".join(re.escape(json.dumps(key, ensure_ascii=escaped)) for escaped in (True, False))
        whole = pc.extract_regex(lines, rf"[{{,]\s*(?:{spelt})\s*:\s*(?P<digits>-?[0-9]+)\s*[,}}]")
        text = pc.coalesce(pc.struct_field(whole, "digits"), text)
    return pd.Series(pc.utf8_trim_whitespace(text.fill_null("")), dtype="str")
