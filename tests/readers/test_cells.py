"""Numbers, durations and dates as people write them."""

from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from allot.data.numbers import read_amounts, uses_decimal_comma
from allot.data.tables import Column
from allot.data.times import Spelling, read_durations, read_instants
from allot.errors import UserError

SECONDS = Spelling("seconds")
seeded = settings(derandomize=True, deadline=None, max_examples=60, database=None)


def column(*cells, name="when", separator=";"):
    return Column(Path("log.csv"), name, pd.Series(cells, dtype="str"), np.arange(len(cells)) + 2, separator)


def amounts(*cells, separator=";"):
    written = column(*cells, separator=separator)
    return read_amounts(written, uses_decimal_comma([written]))


@pytest.mark.parametrize(
    "cells",
    [("1234", "2.5", ""), ("1,234", "2.5", "N/A"), ("1.234", "2,5", "-"), ("1 234", "2,50", "None"),
     ("1'234.0", "25e-1", "Unknown")],
)  # fmt: skip
def test_numbers(cells):
    np.testing.assert_array_equal(amounts(*cells), [1234, 2.5, np.nan])


def test_between_commas_a_point_is_decimal():
    assert amounts("1.234", separator=",").tolist() == [1.234]


@pytest.mark.parametrize(
    ("cell", "message"),
    [("1,234", "decimal_comma"), ("1.234", "decimal_comma"), ("-1", "negative"), ("NaN", "finite"),
     ("inf", "finite"), ("1e999", "too large"), ("12 GB", "such as 12.5")],
)  # fmt: skip
def test_a_doubtful_number_is_named_with_its_line(cell, message):
    with pytest.raises(UserError, match=f"log.csv, line 3, column when: '{cell}' .*{message}"):
        amounts("7", cell)


def test_durations():
    written = column("01:30:05", "2-01:00:00", "1 day, 0:00:01.5", "1h 30m", "90 Min", "")
    np.testing.assert_array_equal(read_durations(written, SECONDS).seconds, [5405, 176400, 86401.5, 5400, 5400, np.nan])


def test_a_unit_in_the_name_goes_before_the_setting():
    assert read_durations(column("2"), Spelling("hours")).seconds.tolist() == [7200]
    assert read_durations(column("2", name="Run time (min)"), Spelling("hours")).seconds.tolist() == [120]


@pytest.mark.parametrize("cell", ["01:30", "3 fortnights", "-1h"])
def test_a_doubtful_duration_is_refused(cell):
    with pytest.raises(UserError, match=r"line 2.*not a duration"):
        read_durations(column(cell), SECONDS)


@pytest.mark.parametrize(
    "cell",
    ["2024-01-31 14:05:00", "2024-01-31T15:05:00+01:00", "2024-01-31 14:05:00.0000000 UTC", "2024/1/31 14:05",
     "31.01.2024 14:05", "1/31/24 2:05 PM", "31 Jan 2024 14:05", "January 31, 2024 2:05 pm", "20240131140500",
     "Wed, 31 Jan 2024 14:05:00 GMT", "Wed Jan 31 14:05:00 2024", "1706709900"],
)  # fmt: skip
def test_dates(cell):
    np.testing.assert_array_equal(read_instants(column(cell, "Unknown"), SECONDS).seconds, [1706709900, np.nan])


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["01/02/2024"], "line 2.*env.day_first"),
        (["13/02/2024", "02/13/2024"], "line 3.*not a date"),
        (["2024-02-28", "2024-02-30"], "line 3.*not a date"),
        (["2024-02-28", "now"], "line 3.*not a date"),
        (["31 Jan 2024 14:05 CST"], "line 2.*not a date"),
        (["2024-02-28 10:00Z", "2024-02-28 10:00"], "line 3.*no time zone"),
        (["1706709900000"], "line 2.*env.time_unit"),
    ],
)
def test_a_doubtful_date_is_refused(cells, message):
    with pytest.raises(UserError, match=message):
        read_instants(column(*cells), SECONDS)


@seeded
@given(
    st.datetimes(datetime(2000, 1, 1), datetime(2099, 1, 1)),
    st.sampled_from(["%Y-%m-%dT%H:%M:%S", "%d.%m.%y %H:%M:%S", "%m/%d/%Y %I:%M:%S %p", "%d-%b-%Y %I:%M:%S %p"]),
)
def test_any_date_comes_back(moment, layout):
    spelling = Spelling("seconds", day_first=layout.startswith("%d"))
    expected = moment.replace(microsecond=0, tzinfo=UTC).timestamp()
    assert read_instants(column(moment.strftime(layout)), spelling).seconds.tolist() == [expected]


@seeded
@given(st.lists(st.sampled_from(["2024", "01", "13", "Jan", "PM", "Z", *"-/.,: Te+h"]), max_size=9).map("".join))
def test_any_cell_gives_a_time_or_a_message(cell):
    for read in (read_instants, read_durations):
        try:
            assert not np.isinf(read(column(cell), SECONDS).seconds).any()
        except UserError as error:
            assert "line 2" in str(error)
