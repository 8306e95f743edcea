import json

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from allot.data.documents import read_documents
from allot.errors import UserError

ALIAS_BOMB = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1},' * 10}]\n" for n in range(1, 12))


def read(folder, name, text):
    (folder / name).write_text(text, encoding="utf-8")
    return read_documents(folder / name)


def test_values_know_their_line(tmp_path):
    assert [value.line for value in read(tmp_path, "a.jsonl", '\ufeff{"a": 1}\r\n\r\n{"a":\n2}\n{}')] == [1, 3, 5]
    assert [value.line for value in read(tmp_path, "a.YML", "# note\n- a: 1\n\n- a: 2\n")[0]] == [2, 4]


def test_yaml_keeps_scalars_as_typed_and_merges(tmp_path):
    assert read(tmp_path, "a.yaml", "a: &a {id: 010, on: no}\nb: {<<: *a, id: ~}\n---\n") == [
        {"a": {"id": "010", "on": "no"}, "b": {"id": None, "on": "no"}}
    ]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.jsonl", '{}\n{"a": 1,}\n', "line 2, column 8: not valid JSON"),
        ("a.json", '{"a": 1, "a": 2}', "a is given twice"),
        ("a.json", "[" * 100_000, "nested"),
        ("a.yaml", "a: 1\nb: a\na: 2\n", "line 3.*a is given twice"),
        ("a.yaml", "[" * 100_000, "nest"),
        ("a.yaml", "[" * 51 + "]" * 51, "nested more than 50"),
        ("a.yaml", ALIAS_BOMB, "aliases expanded"),
        ("a.yaml", "&a [*a]", "aliases expanded"),
        ("a.yaml", "!!python/name:builtins.len", "not usable YAML"),
        ("a.yaml", "a:\n\tb: 1\n", "line 2.*tabs"),
    ],
    ids=lambda value: value[:20],
)
def test_mistakes_are_named(tmp_path, name, text, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, name, text)


def test_a_missing_or_oversized_file_is_named(tmp_path):
    with pytest.raises(UserError, match=r"a\.yaml cannot be read"):
        read_documents(tmp_path / "a.yaml")
    with (tmp_path / "a.yaml").open("wb") as stream:
        stream.truncate(17 * 2**20)
    with pytest.raises(UserError, match=r"limit .* 16 MB"):
        read_documents(tmp_path / "a.yaml")


@settings(derandomize=True, deadline=None, max_examples=40, database=None)
@given(st.lists(st.dictionaries(st.text("ab1 :"), st.lists(st.text("é1.:#\n\"'"), max_size=2), max_size=3), max_size=3))
def test_any_values_come_back(tmp_path_factory, values):
    folder = tmp_path_factory.getbasetemp()
    assert read(folder, "a.jsonl", "\n".join(map(json.dumps, values))) == values
    assert read(folder, "a.yaml", yaml.safe_dump_all(values)) == values
