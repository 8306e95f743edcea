from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from allot.errors import UserError
from allot.problems.registry import make_problem, require_trainable
from allot.problems.settings import Inherited

pytestmark = pytest.mark.usefixtures("in_tmp")
FILES = Path(__file__).parents[1] / "data/files/arrivals"


def problem_of(text, **changes):
    Path("requests.csv").write_text(text, encoding="utf-8")
    return make_problem("autotune", data="requests.csv", **{"step_seconds": 60} | changes)


def sample(name):
    return make_problem("autotune", data=str(FILES / name), step_seconds=60)


def times_of(problem):
    return problem.simulation.world.requests["time"]


def test_counts_for_each_minute():
    problem = sample("counts_per_minute.csv")
    assert np.bincount((times_of(problem) // 60).astype(int)).tolist() == [600, 5, 900]
    assert "span 3 minutes, from 31 January 2024 09:00 to 31 January 2024 09:03" in str(problem.notes)


def test_unix_times_in_milliseconds():
    assert times_of(sample("epoch_ms.csv")).tolist() == [0, 8000]


def test_a_file_shorter_than_a_step_is_read_but_not_trained_on():
    problem = sample("lines.jsonl")
    assert times_of(problem).tolist() == [0, 1.5, 2.2] and "shorter than one step" in str(problem.notes)
    with pytest.raises(UserError):
        require_trainable(problem)


@settings(derandomize=True, deadline=None, max_examples=20, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.integers(0, 40), max_size=8), st.sampled_from([10, 60, 3600]), st.randoms())
def test_every_counted_request_is_played_in_its_own_period(later_counts, period, random):
    counts = [3, 1, *later_counts, 2]
    rows = [f"{place * period},{count}\n" for place, count in enumerate(counts) if count]
    random.shuffle(rows)
    problem = problem_of("time_s,hits\n" + "".join(rows))
    assert np.bincount((times_of(problem) // period).astype(int)).tolist() == counts
    assert problem.simulation.world.windows["last"].max() == -(-len(counts) * period // 60) * 60


def test_a_rate_is_multiplied_by_the_period():
    assert len(times_of(problem_of("time,rps\n0,0.25\n30,0.25\n60,2\n"))) == 75


@pytest.mark.parametrize(
    ("name", "kind", "requests"),
    [("Requests/s", None, 900), ("hits per 5 min", None, 3), ("helpers", None, 15), ("rate", "per_second", 900)],
)
def test_a_rate_is_known_by_its_name_or_by_the_setting(name, kind, requests):
    problem = problem_of(f"time,{name}\n0,10\n60,5\n", columns={"count": name}, count_kind=kind)
    assert len(times_of(problem)) == requests


def test_a_rate_without_a_unit_is_asked_about():
    with pytest.raises(UserError, match="may be a rate.*env.count_kind=per_second"):
        problem_of("time,request_rate\n0,10\n60,5\n", columns={"count": "request_rate"})


def test_counts_in_thousands_are_not_taken_as_they_stand():
    with pytest.raises(UserError, match="count in thousands"):
        problem_of("time,Hits (thousands)\n0,10\n60,5\n", columns={"count": "Hits (thousands)"})


def test_a_counter_that_keeps_rising():
    text = "time,requests\n0,100\n60,105\n120,112\n180,114\n"
    with pytest.raises(UserError, match="env.count_kind=running_total"):
        problem_of(text)
    assert np.bincount((times_of(problem_of(text, count_kind="running_total")) // 60).astype(int)).tolist() == [5, 7, 2]
    assert len(times_of(problem_of(text, count_kind="per_period"))) == 431
    with pytest.raises(UserError, match="line 6.*a fall or a gap"):
        problem_of(text + "240,3\n", count_kind="running_total")


def test_series_are_added_up_even_if_two_are_equal():
    assert len(times_of(problem_of("time,host,count\n0,a,2\n0,b,2\n60,a,1\n60,b,1\n"))) == 6


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("date,time\n2024-03-13,09:00:00\n2024-03-13,11:00:00\n", {}),
        ("date,hour\n2024-03-13,9\n2024-03-13,11\n", {"time_of_day": "hour"}),
        ("date,time\n2024-03-13 09:00,120\n2024-03-13 11:00,90\n", {"time": "date"}),
    ],
)
def test_a_date_beside_a_time_is_joined_or_the_message_names_the_cure(text, columns):
    assert times_of(problem_of(text, columns=columns)).tolist() == [0, 7200]
    for role, name in columns.items():
        with pytest.raises(UserError, match=f"env.columns.{role}={name}"):
            problem_of(text)


def test_the_same_times_with_other_counts_are_another_file():
    def text(factor):
        return "time,count\n" + "".join(f"{60 * minute},{factor * (1 + minute % 7)}\n" for minute in range(100))

    inherited = Inherited(problem_of(text(1)).source.exposures)
    assert problem_of(text(1).replace("time", "Time"), inherited=inherited).source.seen_before == 70
    assert problem_of(text(2), inherited=inherited).source.seen_before == 0


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("time,count\n0,1\n60,1\n150,1\n", "line 4, column time: '150' breaks the even spacing.*env.period_seconds"),
        ("time,count\n0,1\n60,\n", "line 3, column count: .* gives no count"),
        ("time,count\n0,1.5\n60,1\n", "not a whole number"),
        ("time,of,count\n0,a,1\n0,Total,1\n60,a,2\n60,Total,2\n", "line 3.*row of totals"),
        ("time,count\n0,1\n0,2\n0,3\n60,5\n60,2\n60,7\n", "line 4.*sum of the other rows"),
        ("time,count\n0,1e14\n60,1\n", "the limits are"),
        ("time,count,requests\n0,1,2\n60,1,2\n", "could both be the count"),
        ("time,tokens,duration\n0,1,2\n60,1,2\n", "could both be the size"),
        ("time\n24/01/30 09:00\n24/01/31 09:00\n", "ambiguous.*env.time_format"),
    ],
)
def test_a_mistake_is_named(text, message):
    with pytest.raises(UserError, match=message):
        problem_of(text)


def test_rows_like_clockwork_may_be_counts_under_another_name():
    assert "env.columns.count=NAME" in str(problem_of("time,traffic\n0,9\n60,8\n120,7\n").notes)


def test_a_format_and_a_zone_can_be_given():
    text = "time\n24/03/31 01:30\n24/03/31 03:30\n"
    assert times_of(problem_of(text, time_format="%y/%m/%d %H:%M", time_zone="Europe/Berlin")).tolist() == [0, 3600]


@pytest.mark.parametrize("name", ["a.csv.gz", "a.jsonl", "a.parquet", "a.xlsx"])
def test_every_format_of_table(name):
    frame = pd.DataFrame({"time": pd.date_range("2024-01-31 09:00", periods=3, freq="min"), "requests": [2, 0, 1]})
    if name.endswith("jsonl"):
        frame.to_json(name, orient="records", lines=True, date_format="iso")
    else:
        {"parquet": frame.to_parquet, "xlsx": frame.to_excel}.get(name[2:], frame.to_csv)(name, index=False)
    assert (times_of(make_problem("autotune", data=name)) // 60).tolist() == [0, 0, 2]
