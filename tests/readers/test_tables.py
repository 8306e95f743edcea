import csv
import gzip
import io
from datetime import datetime, timedelta

import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from allot.data import sheets, text
from allot.data.rows import SEPARATORS
from allot.data.tables import Role, read_table
from allot.errors import UserError

ROLES = {"id": Role(["job_id", "id"], ["name"]), "size": Role(["size"], needed=True)}


def read(folder, content, **chosen):
    path = folder / "table.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_table(path, ROLES, chosen)


def cells(table):
    return {role: column.cells.tolist() for role, column in table.columns.items()}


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
        ('"job\nid",size\na,1\nb,2\n', [3, 4]),
        ("id,größe,size\na,é,1\nb,\0,2\n".encode("latin-1"), [2, 3]),
        ("name,id,job_id,size,size\nx,a,a,1,\ny,b,b,2,\n", [2, 3]),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, content, lines):
    table = read(tmp_path, content)
    assert table.columns["id"].cells.tolist() == ["a", "b"]
    assert table.columns["size"].cells.tolist() == ["1", "2"]
    assert table.lines.tolist() == lines


def test_skipped_lines_are_accounted_for(tmp_path):
    assert read(tmp_path, "My jobs\nid,size\n#7,1\n# remark\n# another\n").notes() == [
        "1 line skipped above the header, first on line 1.",
        "2 lines skipped as a comment, first on line 4.",
        "Columns: id=id, size=size.",
    ]


def test_a_chosen_column_goes_before_a_usual_one_and_an_empty_choice_takes_none(tmp_path):
    table = read(tmp_path, "id,size,bytes\na,1,2\n", size="Bytes", id="")
    assert cells(table) == {"size": ["2"]}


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
        ("id,size\né,1\n".encode("latin-1"), {}, "line 2, column id.*not UTF-8"),
        ("id,size\na,1\n".encode("utf-16"), {}, "not UTF-8"),
        ("id,job_id,size\na,a,1\nb,c,2\n", {}, "id and job_id could both be the id.*line 3.*env.columns.id=id or"),
        ('id,size,team\na,1,"\nb,2,"\nc,3,web\n', {}, "line 2.*lone quotation mark"),
        ("id,Custom field (Size)\na,1\n", {}, "can be typed as Custom_field_Size"),
        pytest.param("x" * 200_000, {}, "line 1 is longer", id="endless line"),
    ],
)
def test_mistakes_are_named(tmp_path, content, chosen, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, content, **chosen)


def test_no_row_is_lost_between_batches_and_the_limit_holds(tmp_path, monkeypatch):
    monkeypatch.setattr(sheets, "_BATCH_ROWS", 2)
    monkeypatch.setattr(text, "MAX_LINES", 10)
    assert read(tmp_path, "\n".join(["size", *"123456789"])).columns["size"].cells.tolist() == list("123456789")
    with pytest.raises(UserError, match="more than 10 rows"):
        read(tmp_path, "\n".join(["size", *"0123456789"]))


@settings(derandomize=True, deadline=None, max_examples=40, database=None)
@given(
    st.lists(st.text('aé1 ,;|\t"\n', max_size=5).map("x{}".format), min_size=1, max_size=5), st.sampled_from(SEPARATORS)
)
def test_any_cells_come_back(tmp_path_factory, written, separator):
    stream = io.StringIO()
    csv.writer(stream, delimiter=separator).writerows([("id", "size"), *enumerate(written)])
    table = read(tmp_path_factory.getbasetemp(), stream.getvalue())
    assert table.columns["size"].cells.tolist() == [cell.strip() for cell in written]


def test_a_row_that_starts_with_a_hash_is_no_comment_if_it_fills_the_columns(tmp_path):
    table = read(tmp_path, "id,size\n# of users,1\n# a remark,\n")
    assert cells(table) == {"id": ["# of users"], "size": ["1"]}


def test_a_merged_role_gets_every_column_and_the_rest_are_listed(tmp_path):
    (tmp_path / "a.csv").write_text("id,Link,Sprint,Link,Sprint,Needs\na,b,1,c,2,d\n")
    table = read_table(tmp_path / "a.csv", {"id": ROLES["id"], "links": Role(["link", "needs"], merged=True)}, {})
    assert [column.cells[0] for column in table.merged["links"]] == ["b", "c", "d"]
    assert table.notes() == ["Columns: id=id, links=Link + Needs. Not used: Sprint."]
    assert table.without("id").unused() == ["id", "Sprint"]


@pytest.mark.parametrize(
    ("name", "lines"), [("a.csv.gz", [2, 3]), ("a.jsonl", [1, 2]), ("a.parquet", [1, 2]), ("a.XLSX", [2, 3])]
)
def test_every_format_gives_the_same_text(tmp_path, name, lines):
    frame = pd.DataFrame({"id": ["007", "é"], "size": [1.25, None], "day": pd.to_datetime(["2024-01-31"] * 2)})
    path = tmp_path / name
    match path.suffix:
        case ".gz":
            path.write_bytes(gzip.compress(frame.to_csv(index=False).encode()))
        case ".jsonl":
            frame.astype({"day": "str"}).to_json(path, orient="records", lines=True)
        case ".parquet":
            frame.set_index("id").to_parquet(path)
        case _:
            frame.to_excel(path, index=False, engine="openpyxl")
    table = read_table(path, ROLES | {"day": Role(["day"])}, {})
    assert cells(table) == {"id": ["007", "é"], "size": ["1.25", ""], "day": ["2024-01-31"] * 2}
    assert table.lines.tolist() == lines


def test_parquet_keeps_zones_durations_and_lists(tmp_path):
    moment = pd.Timestamp(datetime(2024, 1, 31, 9), tz="Asia/Tokyo")
    pd.DataFrame({"a": [moment], "b": [timedelta(minutes=90)], "c": [["x", "y"]]}).to_parquet(tmp_path / "a.parquet")
    table = read_table(tmp_path / "a.parquet", {name: Role([name]) for name in "abc"}, {})
    assert cells(table) == {"a": ["2024-01-31 09:00:00+09:00"], "b": ["0 days 01:30:00"], "c": ["x;y"]}


def test_the_sheet_with_the_table_is_found_but_two_such_are_refused(tmp_path):
    def read_workbook(*titles):
        with pd.ExcelWriter(tmp_path / "a.xlsx") as workbook:
            pd.DataFrame({"About": ["this file"]}).to_excel(workbook, sheet_name="Cover")
            for title in titles:
                pd.DataFrame({"size": [3]}).to_excel(workbook, sheet_name=title, startrow=2, startcol=1, index=False)
        return read_table(tmp_path / "a.xlsx", ROLES, {})

    table = read_workbook("May")
    assert (cells(table), table.lines.tolist()) == ({"size": ["3"]}, [4])
    assert "The sheet May is read, and not Cover." in table.notes()
    with pytest.raises(UserError, match="the sheets May and June could both be the table"):
        read_workbook("May", "June")


def test_a_merged_cell_counts_in_each_row_that_has_something_of_its_own(tmp_path):
    workbook = openpyxl.Workbook()
    for row in [("id", "size"), ("a", 1), ("b",), ("c",), ("d", 2), ()]:
        workbook.active.append(row)
    for cell_range in ("B2:B3", "A5:A6", "B5:B6"):
        workbook.active.merge_cells(cell_range)
    workbook.save(tmp_path / "a.xlsx")
    assert cells(read_table(tmp_path / "a.xlsx", ROLES, {})) == {"id": list("abcd"), "size": ["1", "1", "", "2"]}


@pytest.mark.parametrize(
    ("values", "by_arrow"),
    [
        (["7", "7.0", "7.25", "null", "1e3", "12345678901234567891"], True),
        (['"2024-01-31T09:00:00Z"', '" 007 "', '"\\u00e9"'], True),
        (["true", "false"], True),
        (["7", '"7a"', "[1, 2]"], False),
        (['"a"', '"\\udc00"'], False),
    ],
)
def test_json_lines_give_the_same_text_by_either_reader(tmp_path, monkeypatch, values, by_arrow):
    path = tmp_path / "a.jsonl"
    path.write_text("".join(f'{{"id": "x", "size": {value}}}\n\n' for value in values))
    assert (sheets.read_flat_objects(path.read_text(), 10) is not None) == by_arrow
    table = read_table(path, ROLES, {})
    monkeypatch.setattr(sheets, "read_flat_objects", lambda *_: None)
    plain = read_table(path, ROLES, {})
    assert (cells(table), table.lines.tolist()) == (cells(plain), plain.lines.tolist())


def test_a_key_given_twice_in_json_lines_is_named(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"size": 1}\n{"size": 1, "size": 2}')
    with pytest.raises(UserError, match="line 2: size is given twice"):
        read_table(tmp_path / "a.jsonl", ROLES, {})


@pytest.mark.parametrize("name", ["a.xlsx", "a.parquet", "a.jsonl"])
def test_a_file_that_is_not_what_its_name_says_is_refused(tmp_path, name):
    (tmp_path / name).write_text("id,size\na,1\n")
    with pytest.raises(UserError, match=name):
        read_table(tmp_path / name, ROLES, {})
