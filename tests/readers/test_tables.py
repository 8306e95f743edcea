import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from allot.data import tables
from allot.data.tables import read_table
from allot.errors import UserError

USUAL = {"id": ["job_id", "id"], "size": ["size"]}


def read(folder, content, **chosen):
    path = folder / "table.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_table(path, USUAL, chosen, needed=["size"])


@pytest.mark.parametrize(
    ("content", "lines"),
    [
        ("job_id,other,size\na,x,1\nb,y,2\n", [2, 3]),
        ("\ufeffJob ID;Other;SIZE\r\na;x,y;1\r\nb;y;2", [2, 3]),
        ("size\tjobId\r1\ta\r2\tb\r", [2, 3]),
        ("id|size|\na|1|\nb|2|\n", [2, 3]),
        ('Jobs, by size\n\n id , size \n\n a , "1"\n,\nb,2,,\n\n', [5, 7]),
        ('id,other,size\na,"two\nlines",1\n# a remark\nid,other,size\nb,y,2\n', [2, 6]),
        ("id,size,other\na,1\nb,2,y\n", [2, 3]),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, content, lines):
    table = read(tmp_path, content)
    assert table.columns["id"].cells.tolist() == ["a", "b"]
    assert table.columns["size"].cells.tolist() == ["1", "2"]
    assert table.lines.tolist() == lines


def test_skipped_lines_are_accounted_for(tmp_path):
    assert read(tmp_path, "My jobs\nid,size\n#7,1\n# remark\n# another\n").notes == [
        "1 line skipped above the header, first on line 1.",
        "2 lines skipped as a comment, first on line 4.",
    ]


def test_a_chosen_column_goes_before_a_usual_one_and_an_empty_choice_takes_none(tmp_path):
    table = read(tmp_path, "id,size,bytes\na,1,2\n", size="Bytes", id="")
    assert {role: column.cells.tolist() for role, column in table.columns.items()} == {"size": ["2"]}


@pytest.mark.parametrize(
    ("content", "chosen", "message"),
    [
        ("", {}, "is empty"),
        ("id,size\n", {}, "no rows"),
        ("id,bytes\na,1\n", {}, "no size column.*id, bytes.*env.columns.size=NAME"),
        ("id,bytes\na,1\n", {"size": "byte"}, "env.columns.size=byte.*Did you mean bytes"),
        ("id,size,Size\na,1,2\n", {}, "2 columns named size"),
        ("id,size\na,1\nb,1,5\n", {}, "line 3 has 3 cells"),
        ('id,size\n"a,1\nb,2\n', {}, "line 2.*quotation mark"),
        ("id,size\né,1\n".encode("latin-1"), {}, "not UTF-8"),
        pytest.param("x" * 200_000, {}, "line 1 is longer", id="endless line"),
    ],
)
def test_mistakes_are_named(tmp_path, content, chosen, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, content, **chosen)


def test_no_row_is_lost_between_batches_and_the_limit_holds(tmp_path, monkeypatch):
    for name, value in {"_BATCH_ROWS": 2, "_BATCHES_PACKED": 2, "MAX_ROWS": 9}.items():
        monkeypatch.setattr(tables, name, value)
    assert read(tmp_path, "\n".join(["size", *"123456789"])).columns["size"].cells.tolist() == list("123456789")
    with pytest.raises(UserError, match="more than 9 rows"):
        read(tmp_path, "\n".join(["size", *"0123456789"]))


@settings(derandomize=True, deadline=None, max_examples=40, database=None)
@given(st.lists(st.text('aé1 ,;|\t"\n', max_size=6), min_size=1, max_size=5), st.sampled_from(tables.SEPARATORS))
def test_any_cells_come_back(tmp_path_factory, cells, separator):
    stream = io.StringIO()
    csv.writer(stream, delimiter=separator).writerows([("id", "size"), *enumerate(cells)])
    table = read(tmp_path_factory.getbasetemp(), stream.getvalue())
    assert table.columns["size"].cells.tolist() == [cell.strip() for cell in cells]
