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


def stdf(*events, order="<", began=0):
    """An event is a wafer's (head, name), or a part's (head, flags, bin, x, y)."""

    def record(kind, subkind, layout, *fields, text=None):
        body = struct.pack(order + layout, *fields) + (b"" if text is None else bytes([len(text)]) + text.encode())
        return struct.pack(order + "HBB", len(body), kind, subkind) + body

    content = record(0, 10, "BB", 1 if order == ">" else 2, 4)
    content += record(1, 10, "IIB3sHc", 0, began, 1, b"P  ", 0, b" ", text="L")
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
        ("0120\n1231\n0110\n", {"untested": "3"}),
        ("#0A#\n0B*0\n#00#\n", {"no_die": "#", "passed": "0", "failed": "AB", "untested": "*"}),
    ],
)
def test_a_grid_as_people_draw_it(text, marks):
    assert grids(read(text, "w.txt", grid=marks)) == [MAP]


def test_a_file_may_hold_several_grids():
    maps = read("LOT: A\nWAFER: 1\n11\n1X\n\nWafer ID = 2\nXX\n11\nLot B\n11\n11\n", "w.map")
    assert maps.names == ["A/1", "A/2", "B/w.map:3"] and maps.lots.tolist() == [(0, 2), (2, 1)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (".11.\n1011\n", "line 2, place 2: '0' has no sure meaning"),
        ("0120\n1231\n0110\n", "'3' has no sure meaning"),
        (".11.\n111\n", "line 2 has 3 places, but line 1 has 4"),
        (".11.\n\n1111\n", "line 1: .* stands alone"),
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
        return make_problem("inspection", data="part.csv", **settings).advise(lambda seen, _: slot_of(seen.mask)).rows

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
