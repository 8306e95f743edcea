import csv
import json
from pathlib import Path

import pandas as pd
import pytest

from allot.errors import UserError
from allot.evaluation.playing import RuleActor, play_simulated
from allot.problems.registry import make_problem

pytestmark = pytest.mark.usefixtures("in_tmp")
FILES = Path(__file__).parents[1] / "data/files/backlog"
VALUE = {"value": "Custom field (Business Value)"}


def read(text, name="backlog.csv", **settings):
    Path(name).write_text(text, encoding="utf-8")
    return make_problem("ordering", data=name, **settings).file


def sample(name, **settings):
    return make_problem("ordering", data=str(FILES / name), **settings).file


def needs_of(file):
    return {
        name: {file.item_ids[link] for link in file.links[item["first_link"] :][: item["links"]]}
        for name, item in zip(file.item_ids, file.items, strict=True)
    }


def test_jira_as_exported():
    problem = make_problem("ordering", data=str(FILES / "jira.csv"), columns=VALUE)
    with (FILES / "jira.csv").open() as file:
        rows = [row for row in list(csv.reader(file))[1:] if row[4] != "Done"]
    keys = {row[1] for row in rows}
    assert needs_of(problem.file) == {row[1]: keys.intersection(row[10:12]) for row in rows}
    notes = "\n".join(problem.notes)
    for said in (
        "(SHOP-2, SHOP-5, SHOP-9)",
        "SHOP-21 depends on INFRA-77",
        "SHOP-7, SHOP-12",
        "0, for 1 item (SHOP-15",
    ):
        assert said in notes
    state = play_simulated(problem, RuleActor(0, ()), problem.source.planned).state_of(0)
    plan = [dict(zip(problem.plan_columns, row, strict=True)) for row in problem.named_plan(state, 0)]
    assert {row["id"]: row["summary"] for row in plan} == {row[1]: row[0] for row in rows}


def test_a_missing_column_is_shown_as_it_is_typed():
    with pytest.raises(UserError, match=r"as in 'env.columns.value=Custom field \(Business Value\)'"):
        sample("jira.csv")


def test_jira_links_count_once_in_either_direction_and_teams_name_their_own_statuses():
    file = read(
        "Issue key,Status,Status Category,value,Custom field (Story Points),Custom field (Story point estimate),"
        "Inward issue link (Blocks),Outward issue link (Blocks),Outward issue link (Blocks).1,"
        "Inward issue link (Relates)\n"
        "A-1,Open,To Do,1,2,,,A-2,A-3,A-2\nA-2,Open,To Do,1,,3,A-1,A-9,,\nA-3,Open,To Do,1,0,,A-4,,,\n"
        "A-4,Live,Done,?,,,,A-1,,\n"
    )
    assert needs_of(file) == {"A-1": set(), "A-2": {"A-1"}, "A-3": {"A-1"}}
    assert file.items["effort"].tolist() == [2, 3, 2]
    assert "A-2 blocks A-9" in str(file.notes) and "dependencies: Inward issue link (Relates)" in str(file.notes)


def test_which_statuses_are_done_can_be_said():
    text = "id,value,effort,state\na,1,1,Closed\nb,2,7,Live\nc,,3,New\n"
    assert read(text).item_ids == ["b", "c"]
    assert read(text, done_statuses=["live"]).item_ids == ["a", "c"]
    assert read(text.replace(",,", ",1,"), columns={"status": False}).item_ids == ["a", "b", "c"]


def test_dependencies_count_under_every_name():
    assert needs_of(sample("dep_and_blocked.csv"))["c"] == {"a", "b"}
    assert needs_of(sample("deps_named.json"))["b"] == {"a"}
    items = [{"id": name, "value": 1, "effort": 1, "risk": 0} for name in "abcd"]
    items[0] |= {"blocks": "d", "title": "First"}
    items[3] |= {"dependsOn": ["b"], "Prerequisites": ["b", "c"]}
    file = read(json.dumps({"roadmap_id": "r", "items": items}), "roadmap.json")
    assert needs_of(file)["d"] == {"a", "b", "c"} and file.summaries[0] == "First"
    items[1]["depend_on"] = ["a"]
    with pytest.raises(UserError, match="depend_on is not a field. Write depends_on"):
        read(json.dumps({"roadmap_id": "r", "items": items}), "roadmap.json")


def test_no_item_is_lost():
    assert sample("hash_title.csv").item_ids == ["login", "# of users widget", "export"]
    with pytest.raises(UserError, match="line 2: .*quotation mark"):
        sample("ditto.csv")


@pytest.mark.parametrize("name", ["Subtotal", "Gesamt", "Phase 1"])
def test_a_row_that_sums_the_others_is_refused(name):
    header, *rows, total = (FILES / "subtotal.csv").read_text().replace("Subtotal", name).splitlines()
    for line, lines in ((5, [*rows, total, "later,1,1"]), (2, [total, *rows])):
        with pytest.raises(UserError, match=f"line {line}, column id: '{name}' looks like a row of totals"):
            read("\n".join([header, *lines]))


@pytest.mark.parametrize(
    ("rows", "line"),
    [
        ("a,10,5,Done b,20,4,Open c,7,2,Open x,37,11,Open", 5),
        ("a,10,5,Done b,20,4,Open c,7,2,Open d,1,1,Open x,28,7,Open", 6),
        ("a,10,5,Done b,20,4,Open x,30,9,", 4),
        ("x,30,9, a,10,5, b,20,4, y,15,6, c,7,3, d,8,3,", 2),
        ("a,0.1,5, b,0.2,4, x,0.3,9, c,7,3, y,7,3, d,8,3, e,8,3, z,16,6,", 4),
        ("a,10,5, b,20,4, Q1,30,9, c,7,3,", 4),
        ("c,7,3, a,10,5, b,20,4, Total(2),30,9, d,1,1,", 5),
        ("a,10,5, Sum,3,3,", 3),
        ("a,10,5, b,20,4, c,30,3, Average,20,4,", 5),
        ("a,10.4,2, b,5.4,3, c,7.4,4, Total(3),23,9,", 5),
    ],
)
def test_a_sum_with_a_second_sign_is_refused_until_it_is_called_an_item(rows, line):
    text = "\n".join(["id,value,effort,status", *rows.split()])
    with pytest.raises(UserError, match=f"line {line}, .* row of totals.*env.check_totals=false"):
        read(text)
    assert len(read(text, check_totals=False).items) == len(rows.split()) - rows.count("Done")


def test_two_rows_may_add_up_to_a_third_by_chance():
    assert len(read("id,value,effort\nlogin,10,3\nsearch,20,5\nexport,30,8\nbilling,5,2\n").items) == 4


@pytest.mark.parametrize("name", ["Risk (%)", "Risk %", "risk_pct"])
def test_the_name_of_the_risk_column_may_give_its_unit(name):
    text = f"id,value,effort,{name}\na,1,1,0.5\nb,1,1,20%\n"
    assert read(text + "c,1,1,1\n").items["risk"].tolist() == pytest.approx([0.005, 0.2, 0.01])
    with pytest.raises(UserError, match="line 2, .* may be a percentage"):
        read(text)


def test_an_item_with_a_dependency_is_no_sum():
    assert len(read("id,value,effort,deps\na,1,2,\nb,2,3,\nc,3,5,a\n").items) == 3


@pytest.mark.parametrize("rivals", ["id,key,value,effort", "id,value,benefit,effort", "id,value,points,estimate"])
def test_two_columns_for_one_role_are_refused(rivals):
    with pytest.raises(UserError, match="could both be the .* Choose with env.columns"):
        read(f"{rivals}\n1,2,3,4\n")


def test_text_in_another_encoding_does_no_harm_outside_ids_and_figures():
    Path("b.csv").write_text("id,title,status,team,value,effort\na,Café,Prêt,Zoë,1,1\n", encoding="latin-1")
    file = make_problem("ordering", data="b.csv").file
    assert file.summaries == ["Caf?"] and "Not used: team." in str(file.notes)


@pytest.mark.parametrize("name", ["b.csv.gz", "b.jsonl", "b.parquet", "b.xlsx"])
def test_every_format_of_table(name):
    frame = pd.DataFrame({"id": [1, 2], "value": [4.5, 2], "effort": [1, 3], "depends_on": [None, 1]})
    writers = {"gz": frame.to_csv, "parquet": frame.to_parquet, "xlsx": frame.to_excel}
    if name.endswith("jsonl"):
        frame.to_json(name, orient="records", lines=True)
    else:
        writers[name.rpartition(".")[2]](name, index=False)
    file = make_problem("ordering", data=name).file
    assert file.items["value"].tolist() == [4.5, 2] and needs_of(file) == {"1": set(), "2": {"1"}}
