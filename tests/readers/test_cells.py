"""Numbers, durations and dates as people write them."""

from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from allot.data.columns import Column
from allot.data.durations import read_durations
from allot.data.numbers import read_amounts, sums_the_rows_above, uses_decimal_comma
from allot.data.settings import Spelling
from allot.data.times import read_times
from allot.errors import UserError
from allot.shown import in_words

JANUARY_31_AT_14_05 = 1706709900
seeded = settings(derandomize=True, deadline=None, max_examples=40, database=None)


def column(*cells, name="when", separator=";"):
    return Column(Path("log.csv"), name, pd.Series(cells, dtype="str"), np.arange(len(cells)) + 2, separator)


def amounts(*cells, separator=";"):
    written = column(*cells, separator=separator)
    return read_amounts(written, uses_decimal_comma([written], None))


def durations(*cells, name="took", **spelling):
    return read_durations(column(*cells, name=name), Spelling(**spelling))[0]


def times(*cells, **spelling):
    return read_times(column(*cells), Spelling(**spelling))


@pytest.mark.parametrize(
    "cells",
    [("1234", "2.5", ""), ("1,234", "2.5", "N/A"), ("1.234", "2,5", "-"), ("1 234", "2,50", "None"),
     ("1'234.0", "25e-1", "Unknown"), ("+1234.", "2.5", "nan")],
)  # fmt: skip
def test_numbers(cells):
    np.testing.assert_array_equal(amounts(*cells), [1234, 2.5, np.nan])


def test_between_commas_a_point_is_decimal():
    assert amounts("1.234", separator=",").tolist() == [1.234]


def test_decimal_marks_are_not_put_to_the_vote():
    with pytest.raises(UserError, match="line 2, column when: '1,5' has a decimal comma, but '0.5' on line 5"):
        amounts("1,5", "2,5", "3,5", "0.5")


@pytest.mark.parametrize(
    ("cell", "message"),
    [("1,234", "decimal_comma"), ("1.234", "decimal_comma"), ("-1", "negative"), ("inf", "finite"),
     ("1e999", "too large"), ("12 GB", "such as 12.5")],
)  # fmt: skip
def test_a_doubtful_number_is_named_with_its_line(cell, message):
    with pytest.raises(UserError, match=f"log.csv, line 3, column when: '{cell}' .*{message}"):
        amounts("7", cell)


def test_a_sum_must_hold_in_every_column():
    assert sums_the_rows_above([np.array([1, 1, 2, 4.0]), np.array([5, 5, 3, 13.0])]).tolist() == [0, 0, 0, 1]


def test_durations():
    seconds = durations("01:30:05", "2-01:00:00", "1 day, 0:00:01.5", "1h 30m", "90 Min", "")
    np.testing.assert_array_equal(seconds, [5405, 176400, 86401.5, 5400, 5400, np.nan])


@pytest.mark.parametrize(
    ("name", "seconds"),
    [("took", 7200), ("Run time (min)", 120), ("tookWeeks", 1209600), ("took [µs]", 2e-6), ("minutes_run", 120),
     ("secs elapsed (wall)", 2), ("min_runtime", 7200)],
)  # fmt: skip
def test_a_unit_in_the_name_goes_before_the_setting(name, seconds):
    assert durations("2", name=name, time_unit="hours").tolist() == [seconds]


@pytest.mark.parametrize("name", ["took_ticks", "Run time (Std.)", "took [moons]", "runtime_centis", "ticks_run"])
def test_a_unit_that_is_not_known_is_refused(name):
    with pytest.raises(UserError, match="not a known unit"):
        durations("2", name=name)


def test_a_name_with_two_units_is_refused():
    with pytest.raises(UserError, match="may be in days or minutes"):
        durations("2", name="minutes_per_day")


@pytest.mark.parametrize("cell", ["01:30", "3 fortnights", "-1h"])
def test_a_doubtful_duration_is_refused(cell):
    with pytest.raises(UserError, match=r"line 2.*not a duration"):
        durations(cell)


def test_lengths_of_time_in_words():
    assert list(map(in_words, [0, 1, 600, 3_600_000])) == ["0 seconds", "1 second", "10 minutes", "41.7 days"]


@pytest.mark.parametrize(
    "cell",
    ["2024-01-31 14:05:00", "2024-01-31T15:05:00+01:00", "2024-01-31 14:05:00.0000000 UTC", "2024/1/31 14:05",
     "31.01.2024 14:05", "1/31/24 2:05 PM", "31 Jan 2024 14:05", "January 31st, 2024 at 2:05\u202fpm", "20240131140500",
     "Wed, 31 Jan 2024 14:05:00 GMT", "Wed Jan 31 14:05:00 2024", "Wed Jan 31 14:05:00 UTC 2024", "31JAN2024:14:05:00",
     "31/Jan/2024:08:35:00 -0530", "2024-01-31 15:05:00+01", "2024-01-31 15:05:00 +0100 CET", "20240131T140500Z",
     "Wed Jan 31 2024 15:05:00 GMT+0100 (Central European Standard Time)", "1706709900", "1706709900000",
     "1706709900000000000", "202401311405", "Wed Jan 31 15:05:00 CET 2024"],
)  # fmt: skip
def test_dates(cell):
    np.testing.assert_allclose(times(cell, "Unknown").seconds, [JANUARY_31_AT_14_05, np.nan], rtol=0, atol=1e-6)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["01/02/2024"], "line 2.*1 February 2024 or 2 January 2024.*env.day_first"),
        (["31.01.24"], "line 2.*31 January 2024 or 24 January 2031.*env.time_format"),
        (["13/02/2024", "02/13/2024"], "line 3.*not a date like '13/02/2024' on line 2"),
        (["2024-02-28", "28 Feb 2024"], "line 3.*env.time_format"),
        (["2024-02-28", "2024-02-30"], "line 3.*not a date"),
        (["2024-02-28 10:00", "2024-02-28 25:00"], "line 3.*not a date"),
        (["2024-02-28", "now"], "line 3.*not a date"),
        (["31 Jan 2024 14:05 CST"], "line 2.*zone as CST.*env.time_zone=America/Chicago"),
        (["25 Apr 14:05"], "line 2.*not a date"),
        (["1/31/2024 14:05 AM"], "line 2.*twelve-hour"),
        (["2024-02-28 10:00Z", "2024-02-28 10:00"], "line 3.*no time zone"),
        (["170670990000000"], "line 2.*env.time_unit"),
    ],
)
def test_a_doubtful_date_is_refused(cells, message):
    with pytest.raises(UserError, match=message):
        times(*cells)


def test_one_cell_settles_the_order_for_the_whole_column():
    assert np.diff(times("01/02/2024", "13/02/2024").seconds).tolist() == [12 * 86400]
    assert np.diff(times("01/02/2024", "01/13/2024").seconds).tolist() == [11 * 86400]


def test_a_given_format_is_the_only_one():
    given = times("2024 031 15h05 +0100", time_format="%Y %j %Hh%M %z")
    assert given.clock.write(given.seconds) == ["2024-01-31T15:05:00+01:00"]
    assert given.seconds.tolist() == [JANUARY_31_AT_14_05]
    with pytest.raises(UserError, match="line 3.*env.time_format='%d.%m.%y'"):
        times("31.01.24", "2024-01-31", time_format="%d.%m.%y")
    with pytest.raises(UserError, match="not a format"):
        times("31.01.24", time_format="%Q %y")


@pytest.mark.parametrize(("key", "value"), [("time_format", "%H:%M"), ("time_zone", "Berlin"), ("time_zone", "../x")])
def test_a_wrong_setting_is_named(key, value):
    with pytest.raises(UserError, match=f"env.{key}="):
        Spelling.checked({key: value}, "env")


@pytest.mark.parametrize(
    "cells",
    [("2024-01-31 14:05:00", placeholder) for placeholder in
     ("1970-01-01 01:00:00", "0000-00-00 00:00:00", "0001-01-01T00:00:00Z", "1900-01-01", "2099-12-31", "0", "NaT")]
    + [("1706709900", placeholder) for placeholder in ("0", "-1", "2147483647", "4294967295", "253402300799")]
    + [("31/01/2024 14:05", "31/12/9999 00:00")],
)  # fmt: skip
def test_a_placeholder_is_no_time(cells):
    np.testing.assert_array_equal(times(*cells).seconds, [JANUARY_31_AT_14_05, np.nan])


def test_summer_time():
    start, end = (times(f"2024-10-27 {time}", time_zone="Europe/Berlin") for time in ("02:50:00", "02:10:00"))
    assert end.since(start).tolist() == [20 * 60] and start.notes()
    with pytest.raises(UserError, match="skipped that hour"):
        times("2024-03-31 02:30:00", time_zone="Europe/Berlin")


@pytest.mark.parametrize("time_format", [None, "%a %b %d %H:%M:%S %Z %Y"])
def test_a_zones_short_name_means_what_it_does_in_the_given_zone(time_format):
    cells = "Sun Nov 03 01:30:00 EDT 2024", "Sun Nov 03 01:30:00 EST 2024"
    read = times(*cells, time_format=time_format, time_zone="America/New_York")
    assert read.clock.write(read.seconds) == ["2024-11-03T01:30:00-04:00", "2024-11-03T01:30:00-05:00"]
    with pytest.raises(UserError, match="EDT, which Europe/Berlin does not use.*env.time_zone=America/New_York"):
        times(*cells, time_format=time_format, time_zone="Europe/Berlin")


@pytest.mark.parametrize(("code", "zone"), [("%Z", "CET"), ("%Z", "Europe/Berlin"), ("%z", "+0100")])
def test_a_zone_within_a_given_format_is_kept_for_the_plan(code, zone):
    read = times(f"31 Jan 15:05 {zone} 2024", time_format=f"%d %b %H:%M {code} %Y")
    assert read.clock.write(read.seconds) == ["2024-01-31T15:05:00+01:00"]


@pytest.mark.parametrize(
    ("name", "hour"), [("Submit (UTC)", 14), ("startUtc", 14), ("end (GMT+2)", 16), ("gmt_create", 15), ("OUTCOME", 15)]
)
def test_utc_in_the_name_goes_before_the_setting(name, hour):
    read = read_times(column(f"2024-01-31 {hour}:05", name=name), Spelling(time_zone="Europe/Berlin"))
    assert read.seconds.tolist() == [JANUARY_31_AT_14_05]


def test_pm_counts_beside_the_code_for_24_hours():
    read = times("31/01/2024 02:05 PM", "31/01/2024 14:05 PM", time_format="%d/%m/%Y %H:%M %p")
    assert read.seconds.tolist() == [JANUARY_31_AT_14_05] * 2


LAYOUTS = ["%Y-%m-%dT%H:%M:%S", "%d.%m.%y %H:%M:%S", "%m/%d/%Y %I:%M:%S %p", "%d-%b-%Y %I:%M:%S %p", "%y/%m/%d %X"]
moments = st.datetimes(datetime(2000, 1, 1), datetime(2060, 1, 1)).map(lambda moment: moment.replace(microsecond=0))


@seeded
@given(st.lists(moments, min_size=1, max_size=3), st.sampled_from(LAYOUTS))
def test_dates_come_back_right_or_are_called_ambiguous(written, layout):
    cells, expected = (
        [each.strftime(layout) for each in written],
        [each.replace(tzinfo=UTC).timestamp() for each in written],
    )
    assert times(*cells, time_format=layout).seconds.tolist() == expected
    try:
        seconds = times(*cells).seconds.tolist()
    except UserError as error:
        assert "is ambiguous" in str(error) and layout[:2] != "%Y" and "%b" not in layout
    else:
        assert seconds == expected


@seeded
@given(moments, st.integers(-48, 56))
def test_a_date_is_written_back_with_its_own_offset(moment, quarter_hours):
    moment = moment.replace(tzinfo=timezone(timedelta(minutes=15 * quarter_hours)))
    read = times(moment.strftime("%a %b %d %Y %H:%M:%S GMT%z"))
    assert (read.seconds.tolist(), read.clock.write(read.seconds)) == ([moment.timestamp()], [moment.isoformat()])


@seeded
@given(st.lists(st.sampled_from(["2024", "01", "13", "Jan", "PM", "Z", *"-/.,: Te+h"]), max_size=9).map("".join))
def test_a_jumble_is_refused_or_is_a_date_of_the_years_it_names(cell):
    try:
        read = times(cell)
    except UserError as error:
        assert "line 2" in str(error)
        return
    if read.clock.has_dates and not np.isnan(read.seconds[0]):
        assert datetime.fromtimestamp(read.clock.wall(read.seconds)[0], UTC).year in (2001, 2013, 2024)
