import gzip
import struct
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from allot.data.seen import DataFile
from allot.errors import UserError
from allot.problems.registry import make_problem
from allot.problems.settings import Inherited
from tests.runs import SHARED

pytestmark = pytest.mark.usefixtures("in_tmp")
FILES = Path(__file__).parents[1] / "data/files/dies"
REAL = SHARED / "data/wafers/lot2.stdf.gz"
MAP = [[0, 1, 2, 0], [1, 2, 3, 1], [0, 1, 1, 0]]
PASSED, FAILED, NO_VERDICT = 0, 8, 16


def maps_in(path, **settings):
    return make_problem("inspection", data=str(path), **settings).maps


def read(text, name="dies.csv", **settings):
    Path(name).write_text(text, encoding="utf-8")
    return maps_in(name, **settings)


def grids(maps):
    return [maps.grid(wafer).tolist() for wafer in range(len(maps.names))]


def stdf(*events, order="<", began=0, lot="L"):
    """An event is a wafer's (head, name), or a part's (head, flags, bin, x, y)."""

    def record(kind, subkind, layout, *fields, text=None):
        body = struct.pack(order + layout, *fields) + (b"" if text is None else bytes([len(text)]) + text.encode())
        return struct.pack(order + "HBB", len(body), kind, subkind) + body

    content = record(0, 10, "BB", 1 if order == ">" else 2, 4)
    content += record(1, 10, "IIB3sHc", 0, began, 1, b"P  ", 0, b" ", text=lot)
    for head, *rest in events:
        if len(rest) == 1:
            content += record(2, 10, "BBI", head, 255, began, text=rest[0])
        else:
            flags, hard_bin, x, y = rest
            content += record(5, 20, "BBBHHHhh", head, 0, flags, 1, hard_bin, hard_bin, x, y)
    return content


def test_two_results_that_disagree_are_refused_until_one_is_chosen():
    with pytest.raises(UserError, match="line 3, column status: 'OK' disagrees .* env.columns.bin=hard_bin"):
        maps_in(FILES / "status_and_bin.csv")
    assert grids(maps_in(FILES / "status_and_bin.csv", columns={"bin": "hard_bin"})) == [[[1, 1, 2], [2, 1, 1]]]
    assert grids(read("x,y,result,soft_bin,hard_bin,status\n0,0,P,1,1,new\n1,0,F,57,5,new\n")) == [[[1, 2]]]


def test_lots_are_recognised():
    assert maps_in(FILES / "lot_number.csv").lots.tolist() == [(0, 2)]
    text = "Lot No,wafer_no,wafer_id,x,y,bin\nA,1,A1,0,0,1\nB,1,B1,0,0,1\nA,2,A2,0,0,1\n"
    assert read(text).names == ["A/A1", "A/A2", "B/B1"]
    assert read(text + "Ａ,1,Ａ1,1,0,1\n").names == ["A/A1", "A/A2", "B/B1"]
    with pytest.raises(UserError, match="line 4, column wafer_no: .* either could be the wafer"):
        read(text.replace("A,2", "A,1"))


def test_a_negative_bin_is_untested_and_the_rate_is_over_tested_dies():
    maps = maps_in(FILES / "bin_minus1.csv")
    assert grids(maps) == [[[1, 3, 2], [3, 1, 3]]] and "Of the 3 that are tested, 1 fail (33.3%)" in maps.notes[-1]


def test_the_last_test_counts_but_a_second_wafer_is_no_retest():
    text = (FILES / "retest.csv").read_text()
    assert grids(maps_in(FILES / "retest.csv")) == grids(read(text + "1,0,0,\n")) == [[[1, 2, 2], [2, 2, 2]]]
    with pytest.raises(UserError, match="may be two wafers"):
        read(text + text.partition("\n")[2])


def test_a_row_for_each_kind_of_test_loses_no_failure():
    text = "lot,wafer,x,y,test,result\nA,1,0,0,leak,fail\nA,1,0,0,idd,pass\nA,1,1,0,leak,pass\nA,1,1,0,idd,pass\n"
    with pytest.raises(UserError, match="line 3, .* env.repeats=any_failure"):
        read(text)
    assert grids(read(text, repeats="any_failure")) == [[[2, 1]]]
    assert grids(read(text, repeats="last")) == [[[1, 1]]]
    assert grids(read(text.replace("0,0,idd,pass", "0,0,idd,fail"))) == [[[2, 1]]]


def test_times_show_which_test_is_the_last():
    def first_die(column, upper, lower, **settings):
        return read(f"x,y,bin,{column}\n0,0,1,{upper}\n0,0,7,{lower}\n1,0,1,{lower}\n", **settings).cells[0]

    assert first_die("test_time", "2024-03-01 11:00", "2024-03-01 09:00") == 1
    assert first_die("test_date,test_time", "2024-03-01,11:00", "2024-03-01,09:00") == 1
    assert first_die("START_T", 1709290800, 1709283600) == 1
    assert first_die("attempt", 2, 1, columns={"time": "attempt"}) == 1
    assert first_die("test_time", 350, 120) == 2  # how long it took
    with pytest.raises(UserError, match="env.day_first"):
        first_die("date", "01/02/2024", "02/01/2024")
    assert first_die("date", "01/02/2024", "02/01/2024", day_first=True) == 1
    with pytest.raises(UserError, match="line 2, column date: an empty cell gives no time"):
        first_die("date", "", "2024-03-01")


def test_a_soft_bin_yields_to_a_hard_bin():
    text = "x,y,soft_bin,hard_bin\n0,0,100,1\n1,0,512,5\n"
    assert grids(read(text)) == grids(read(text, pass_bins=100, columns={"bin": "soft_bin"})) == [[[1, 2]]]
    with pytest.raises(UserError, match="disagrees"):
        read(text, pass_bins=100)


def test_the_missing_bin_of_stdf_is_no_result():
    assert grids(read("x,y,bin\n0,0,0\n1,0,65535\n", pass_bins=0)) == [[[1, 3]]]
    Path("a.stdf").write_bytes(stdf((1, "a"), (1, NO_VERDICT, 65535, 0, 0), (1, FAILED, 65535, 1, 0)))
    assert grids(maps_in("a.stdf")) == [[[3, 2]]]


@pytest.mark.parametrize("name", ["d.csv.gz", "d.txt", "d.jsonl", "d.parquet", "d.xlsx"])
def test_every_format_of_table(name):
    frame = pd.DataFrame({"x": [0, 1, 2], "y": 7, "bin": [1, 4, None]})
    if name.endswith("jsonl"):
        frame.to_json(name, orient="records", lines=True)
    else:
        {"parquet": frame.to_parquet, "xlsx": frame.to_excel}.get(name[2:], frame.to_csv)(name, index=False)
    assert grids(maps_in(name)) == [[[1, 2, 3]]]


@pytest.mark.parametrize(
    ("text", "marks"),
    [
        (".1X.\n1X?1\n.11.\n", {}),
        ("Wafer map\r\nDevice: A1, rev 2\r\n\r\n. P F .\r\nP F ? P\r\n. P P .\r\n", {}),
        (" 17\n12?1\n 11", {}),
        ("LOT: A\n----\n.1X.\n1X?1\n.11.\n________\n", {}),
        ("0120\n1231\n0110\n", {"untested": "3"}),
        ("#0A#\n0B*0\n#00#\n", {"no_die": "#", "passed": "0", "failed": "AB", "untested": "*"}),
    ],
)
def test_a_grid_as_people_draw_it(text, marks):
    assert grids(read(text, "w.txt", grid=marks)) == [MAP]


def test_a_line_of_dashes_is_a_row_only_where_dashes_are_empty_places():
    assert read("----\n.11.\n1111\n", "w.txt").origins.tolist() == [[0, 0]]
    assert read("----\n-11-\n1111\n", "w.txt").origins.tolist() == [[0, 1]]


def test_a_file_may_hold_several_grids():
    maps = read("LOT: A\nWAFER: 1\n11\n1X\n\nWafer ID = 2\nXX\n11\nLot B\n11\n11\n", "w.map")
    assert maps.names == ["A/1", "A/2", "B/w.map:3"] and maps.lots.tolist() == [(0, 2), (2, 1)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (".11.\n1011\n", "line 2, place 2: '0' has no sure meaning"),
        ("0120\n1231\n0110\n", "'3' has no sure meaning"),
        (".11.\n111\n", "line 2 has 3 places, but line 1 has 4"),
        ("1 . 1 .\n2 1 X 1\n3 . 1 .\n", "line 1: the rows .* numbered"),
        ("11 .1.\n10 1X1\n 9 .1.\n", "line 1: the rows .* numbered"),
        (".1.1\n1X12\n.1.3\n", "line 1: the rows .* numbered"),
        ("8901\n.11.\n1X11\n", "line 1: '8901' seems to number the columns"),
        (".111.\n11X11\n1 7\n", "line 3 has 3 places.*legend"),
        (".11.\n1X11\n1 12\n", "line 3 has a space.*legend"),
        ("  1 1\n1 X 1 1\nX 1\n", "line 3 has 2 places.*legend"),
        (". 1 1 .\n1 X 1 1\n1 12\n", "line 3 is not spaced.*legend"),
        (".11.\n\n1111\n", "line 1: .* stands alone"),
        (".11.\n1X11\nWAFER: 1\n", "Put each name above its grid"),
        ("__ 01 __\n01 07 01\n", "one character for each die"),
    ],
)
def test_a_mistake_in_a_grid_is_named(text, message):
    with pytest.raises(UserError, match=message):
        read(text, "w.txt")


@pytest.mark.parametrize(("order", "name", "pack"), [("<", "a.stdf", bytes), (">", "a.std.gz", gzip.compress)])
def test_stdf_with_two_heads_retests_and_parts_without_a_place(order, name, pack):
    events = [(1, "a"), (2, "b"), (1, FAILED, 5, -1, 0), (2, PASSED, 2, 0, 0), (1, NO_VERDICT, 7, 0, 0)]
    events += [(1, PASSED, 1, -1, 0), (2, FAILED, 5, -32768, -32768)]
    Path(name).write_bytes(pack(stdf(*events, order=order)))
    maps = maps_in(name)
    assert maps.names == ["L/a", "L/b"] and grids(maps) == [[[1, 2]], [[1]]] and "no x and y: 1 part" in str(maps.notes)
    assert grids(maps_in(name, pass_bins=[7])) == [[[2, 1]], [[2]]]


@pytest.mark.parametrize(
    ("content", "message"),
    [(stdf((1, "a"), (1, 0, 1, 0, 0))[:-3], "cut short"), (b"x,y\n", "as STDF"), (stdf((1, "a")), "no part")],
)
def test_a_mistake_in_stdf_is_named(content, message):
    Path("a.stdf").write_bytes(content)
    with pytest.raises(UserError, match=message):
        maps_in("a.stdf")


def test_stdf_files_joined_end_to_end_keep_their_lots_and_times():
    retest = stdf((1, "01"), (1, PASSED, 1, 0, 0), lot="A", began=200)
    first, other = (stdf((1, "1"), (1, FAILED, 5, 0, 0), lot=lot, began=100) for lot in "AB")
    Path("a.stdf").write_bytes(retest + first + other)
    maps = maps_in("a.stdf")
    assert maps.names == ["A/1", "B/1"] and grids(maps) == [[[1]], [[2]]]
    Path("a.stdf").write_bytes(first + stdf((1, PASSED, 1, 0, 0), lot="B"))
    with pytest.raises(UserError, match="joins several files"):
        maps_in("a.stdf")
    Path("a.stdf.gz").write_bytes(gzip.compress(first) + gzip.compress(other))
    with pytest.raises(UserError, match="Unpack it"):
        maps_in("a.stdf.gz")


@pytest.mark.skipif(not REAL.exists(), reason="needs the public STDF file")
def test_a_real_testers_file():
    assert np.bincount(maps_in(REAL).cells)[1:].tolist() == [1389, 67]


def test_a_folder_is_one_data_set_in_which_a_later_file_retests():
    folder = Path("wafers")
    folder.mkdir()
    (folder / "a.stdf").write_bytes(stdf((1, "w"), (1, PASSED, 1, 0, 0), began=200))
    (folder / "b.stdf").write_bytes(stdf((1, "w"), (1, FAILED, 5, 0, 0), (1, FAILED, 5, 1, 0), began=100))
    for name, text in {"c.csv": "x,y,bin\n0,0,1", "d.csv": "x,y,bin\n0,0,2", "e.txt": "1\nX", "f.png": ""}.items():
        (folder / name).write_text(text)
    maps = maps_in(folder)
    assert maps.names == ["c.csv:1", "d.csv:1", "e.txt", "L/w"] and "kinds of file: f.png" in str(maps.notes)
    assert grids(maps) == [[[1]], [[2]], [[1], [2]], [[1, 2]]]


def folder_with(name, text):
    Path("wafers").mkdir()
    Path("wafers/a.txt").write_text("LOT: A\nWAFER: 1\n1X\n11\n")
    Path("wafers", name).write_text(text, encoding="utf-8")
    return maps_in("wafers")


def test_a_wafer_is_the_same_with_leading_zeros():
    assert grids(folder_with("b.txt", "LOT: a\nWAFER: 01\n11\n11\n")) == [[[1, 1], [1, 1]]]
    assert read("wafer,x,y,bin\nW01,0,0,1\nW1,1,0,1\n1.01,0,0,1\n1.1,0,0,1\n").names == ["W01", "1.01", "1.1"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("notes.txt", "Probe card changed after wafer 1.\n"),
        ("README.txt", "NOTES\n-----\nLot A17\n2024-03-01\nWafers 1, 2 and 3 were tested twice, by Zoë.\n"),
        ("summary.csv", "wafer,tested,pass,fail,yield\n1,200,180,20,0.9\n2,200,190,10,0.95\n"),
    ],
)
def test_a_stray_file_in_a_folder_is_listed(name, text):
    assert f"kinds of file: {name}" in str(folder_with(name, text).notes)
    Path("wafers/a.txt").unlink()
    with pytest.raises(UserError, match=name):
        maps_in("wafers")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("b.txt", ""),
        ("b.txt", "Wafer map\n..11"),
        ("b.txt", "Wafer map\nPPFP\nPFP\n"),
        ("b.txt", "Lot ID: A\nWafer ID: 2\n"),
        ("b.txt", "Probe data\nRowData:__ 01 01\nRowData:01 07 01\n"),
        ("b.txt", "Lot ID,x,y,result\nlotA,0,0,pass,\nlotA,1,0,what\n"),
        ("b.csv", "x,y,bin\n"),
        ("b.csv", "x,bin\n0,1\n"),
        ("b.csv", "0,0,pass\n1,0,fail\n"),
        ("b.csv", "x y bin\n0 0 1\n"),
        ("b.csv", "posx,posy,bin\n0,0,1\n0,1,1\n1,0,1\n1,1,7\n"),
        ("b.stdf", "Some words"),
    ],
)
def test_a_damaged_file_in_a_folder_is_refused(name, text):
    with pytest.raises(UserError, match=f"{name}.* move it out of the folder"):
        folder_with(name, text)


def test_wafers_that_a_policy_saw_are_known_in_a_folder_that_has_grown():
    def write(number):
        rows = np.random.default_rng(number).choice(list("1X"), (6, 6))
        Path(f"wafers/{number}.txt").write_text("\n".join(map("".join, rows)))

    Path("wafers").mkdir()
    for number in range(1, 6):
        write(number)
    before = make_problem("inspection", data="wafers").source
    write(0)
    assert not DataFile.at("wafers").starts_with(before.file.digest)
    after = make_problem("inspection", Inherited(before.exposures), data="wafers")
    assert after.source.seen_before == 4 and "wafer 0.txt" in after.instance_names(after.source.unseen.tickets)


def test_only_tested_dies_need_an_outline_and_every_stop_says_why():
    def advice(slot_of, **settings):
        problem = make_problem("inspection", data="part.csv", **settings)
        return problem.advise(lambda envs: envs.moves_of(slot_of(envs.observation.mask))).rows

    def probe(mask):
        return mask[:, 1:].argmax(1) + 1

    Path("part.csv").write_text("x,y,result\n1,0,pass\n2,0,fail\n")
    Path("whole.txt").write_text(".11.\n1111\n")
    with pytest.raises(UserError, match="only dies that are tested.*env.outline=FILE"):
        advice(probe)
    assert {row[1:4] for row in advice(probe, outline="whole.txt")} == {("probe", x, 1) for x in range(4)}
    assert "a probe pays from 15%" in advice(lambda mask: np.zeros(1, int), outline="whole.txt")[0][-1]
    assert "budget of 2 probes is spent" in advice(probe, outline="whole.txt", budget=2)[0][-1]
    assert "Every die that is listed has a result" in advice(probe, outline="part.csv")[0][-1]
    Path("whole.txt").write_text("11\n11\n")
    with pytest.raises(UserError, match="lacks 1 die of the input, first x=2, y=0"):
        advice(probe, outline="whole.txt")
