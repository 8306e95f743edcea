"""Job logs as people really keep them. The files under tests/data/files were made up to stand for a kind each."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

from allot.errors import UserError
from allot.problems.cluster.replay import read_log
from allot.problems.cluster.settings import ClusterSettings
from allot.problems.scheduling.files import read_workload
from allot.problems.scheduling.settings import SchedulingSettings
from allot.settings import CONF, overlay

FILES = Path(__file__).parents[1] / "data" / "files"
DEFAULTS = {name: yaml.safe_load((CONF / "env" / f"{name}.yaml").read_text()) for name in ("cluster", "scheduling")}
FOUR_ARRIVALS = [("j0", 0, 600), ("j1", 104_400, 600), ("j2", 141_900, 600), ("j3", 270_600, 600)]
ACROSS_THE_CHANGE = [("j0", 0, 7200), ("j1", 9000, 7200), ("j2", 25_200, 7200)]
HOUR = "2024-01-01T00:00:00|01:00:00"


def checked(kind, name, changes):
    values = {key: value for key, value in DEFAULTS[name].items() if key in kind.model_fields}
    return kind.checked(overlay(values, changes), "env")


def cluster(path, **changes):
    return read_log(FILES / path, checked(ClusterSettings, "cluster", {"capacity": 64} | changes))


def scheduling(path, **changes):
    return read_workload(FILES / path, checked(SchedulingSettings, "scheduling", {"tick_seconds": 1} | changes))


def cluster_jobs(path, **changes):
    log = cluster(path, **changes)
    return list(zip(log.jobs.ids, log.rows["submit"], log.rows["run"], strict=True)), "\n".join(log.notes)


def scheduling_jobs(path, **changes):
    log = scheduling(path, **changes)
    return list(zip(log.job_ids, log.jobs["arrival"], log.jobs["work"], strict=True)), "\n".join(log.notes)


@pytest.fixture(params=[cluster_jobs, scheduling_jobs])
def jobs_of(request):
    """Each job's id, arrival and run time, and the notes, by either problem's reader."""
    return request.param


@pytest.fixture
def write(tmp_path):
    def write_log(*lines, name="log.txt", encoding="utf-8"):
        (tmp_path / name).write_text("\n".join(lines), encoding=encoding)
        return tmp_path / name

    return write_log


@pytest.mark.parametrize(
    ("path", "changes", "jobs", "note"),
    [
        ("jobs/start_zero.csv", {}, [("1", 0, 3600), ("3", 200, 600)], "never started: 1 row"),
        ("jobs/end_9999.csv", {}, [("1", 0, 3600)], "no end or run time: 1 row"),
        ("jobs/pandas_nat.csv", {}, [("1", 0, 3600), ("3", 0, 3600)], "never started: 1 row"),
        ("jobs/date_yymmdd.csv", {"time_format": "%y/%m/%d %H:%M:%S"}, FOUR_ARRIVALS, "from 30 January 2024 09:05"),
        ("jobs/date_jira.csv", {}, FOUR_ARRIVALS, "span 3.1 days"),
        ("jobs/date_pylog.csv", {}, FOUR_ARRIVALS, "to 2 February 2024 12:15"),
        ("jobs/dst_js.csv", {}, ACROSS_THE_CHANGE, "to 31 March 2024 07:00"),
        ("jobs/dst_naive.csv", {"time_zone": "Europe/Berlin"}, ACROSS_THE_CHANGE, "07:00 (Europe/Berlin)"),
        ("jobs/date_time_split.csv", {}, [("1", 0, 600), ("2", 28_800, 600), ("3", 82_800, 600)], "submit_date + time"),
        ("jobs/wrapped_header.csv", {}, [("1", 0, 1200)], "the longest 20 minutes"),
        ("sacct/eligible.txt", {}, [(str(n + 1), 3600 * n, 3600) for n in range(4)], "when they are eligible"),
        ("sacct/invalid_elapsed.txt", {}, [(name, 0, 3600) for name in "123"], "Used: 3 rows"),
        ("sacct/saved_by_pandas.csv", {}, [("7", 0, 3600)], "2 lines skipped as job steps"),
    ],
)
def test_a_file_is_read_right(jobs_of, path, changes, jobs, note):
    read, notes = jobs_of(path, **changes)
    assert read == jobs
    assert note in notes


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("jobs/date_yymmdd.csv", "line 2, column submit_time.*ambiguous.*env.time_format"),
        ("jobs/excel_sci_ms.csv", "line 2, column submit_time_ms.*lost its last digits"),
        ("jobs/excel_serial_end.csv", "line 2, column start_time.*Write both as dates"),
        ("jobs/one_decimal_comma.csv", "line 4, column duration: '0,5'.*env.decimal_comma"),
        ("sacct/relative_times.txt", "line 2, column Submit.*SLURM_TIME_FORMAT=standard"),
    ],
)
def test_a_file_is_refused(jobs_of, path, message):
    with pytest.raises(UserError, match=message):
        jobs_of(path)


def test_a_deadline_needs_a_zone_if_the_arrival_has_one():
    with pytest.raises(UserError, match="line 2, column deadline.*no time zone, but submit_time has.*env.time_zone"):
        scheduling("jobs/zone_deadline.csv")
    assert scheduling("jobs/zone_deadline.csv", time_zone="Asia/Tokyo").jobs["deadline"].tolist() == [1799]


def test_a_deadline_without_a_time_is_the_end_of_its_day():
    assert scheduling("jobs/due_same_day.csv").jobs["deadline"].tolist() == [15 * 3600 - 1]


def test_deadlines_saved_as_day_numbers_are_not_taken_for_seconds_after_arrival(write):
    with pytest.raises(UserError, match="column due.*day numbers"):
        scheduling(write("submit,duration,due", "2024-01-31 09:00,600,45322.5"))


def test_each_event_may_have_its_time_of_day_in_a_column_of_its_own(jobs_of, write):
    path = write(
        "submit_date,submit_time,start_time,start_date,end_date,end_time,gpus",
        "2024-01-31 00:00:00,9:00 AM,23:30,31.01.2024,2024-02-01,00:30:00,1",
    )
    jobs, notes = jobs_of(path)
    assert jobs == [("line-2", 0, 3600)] and "from 31 January 2024 09:00" in notes


def test_an_end_that_is_not_needed_does_no_harm(jobs_of, write):
    jobs, notes = jobs_of(write("id,submit,duration,finished,gpus", "a,0,5,yes,1"))
    assert jobs == [("a", 0, 5)] and "Not used: finished" in notes


def test_job_steps_are_no_jobs_in_a_table_made_from_sacct(jobs_of, write):
    assert jobs_of(write("job_id,submit,duration,gpus", "7,0,5,1", "7.batch,0,5,1", "7.0,0,5,1"))[0] == [("7", 0, 5)]


def test_a_gpu_partition_whose_gpus_are_not_tracked():
    with pytest.raises(UserError, match="partition gpu.*AccountingStorageTRES.*gres/gpu.*env.unit=processors"):
        cluster("sacct/gpus_not_tracked.txt")
    assert cluster("sacct/gpus_not_tracked.txt", unit="processors").rows["size"].tolist() == [16, 32]


@pytest.mark.parametrize(
    ("path", "jobs"),
    [
        ("sacct/two_line_field.txt", [(0, 600, 2), (60, 600, 2), (120, 600, 2)]),
        ("sacct/resized.txt", [(0, 7200, 8)]),
        ("sacct/gres_per_node.txt", [(0, 3600, 16), (0, 3600, 16), (0, 3600, 1)]),
        ("sacct/saved_by_pandas.csv", [(0, 3600, 1)]),
        ("swf/preempted.swf", [(0, 100, 8), (10, 1000, 32), (20, 100, 8)]),
        ("swf/extra_fields.swf", [(0, 100, 4), (30, 50, 2)]),
    ],
)
def test_arrivals_run_times_and_sizes(path, jobs):
    assert cluster(path).rows[["submit", "run", "size"]].tolist() == jobs


def test_an_swf_header_gives_each_partitions_size_and_the_hour():
    whole, first = (cluster("swf/partitions.swf", capacity=None, where=where) for where in (None, "partition:1"))
    assert (whole.capacities[""], first.capacities[""], first.origin) == (416, 64, 749458803)
    assert cluster("swf/partitions.swf", time_zone="America/Los_Angeles").origin % 86400 == 3


def test_free_text_may_hold_anything_anywhere(write):
    path = write(
        "JobID|JobName|Submit|Elapsed|Comment|AllocTRES|SubmitLine|",
        f"1|café|{HOUR}|one\n\ntwo|gres/gpu=1|cat a | wc\n2 jobs | more|",
        f"2|two\nlines|{HOUR}||gres/gpu=2|x|",
        encoding="latin-1",
    )
    assert cluster(path).rows["size"].tolist() == [1, 2]


def test_a_line_cut_short_in_free_text_does_not_swallow_the_next(write):
    with pytest.raises(UserError, match="line 2 has 2 fields"):
        cluster(write("JobID|JobName|Submit|Elapsed|AllocTRES", "1|cut", f"2|whole|{HOUR}|cpu=2"))


def test_generic_resources_in_slurms_spellings(write):
    requests = ["gpu:a100:2", "gpu:1080ti", "PER_JOB:gpu:3", "mps:50,gres:gpu:2"]
    lines = (f"{job}|{HOUR}|2|{request}" for job, request in enumerate(requests))
    assert cluster(write("JobID|Submit|Elapsed|NNodes|ReqGRES", *lines)).rows["size"].tolist() == [4, 2, 3, 4]
    assert cluster(write("JobID|Submit|Elapsed|NNodes|AllocGRES", f"1|{HOUR}|2|gpu:8")).rows["size"].tolist() == [8]
    with pytest.raises(UserError, match="line 2, column ReqGRES.*Add NNodes"):
        cluster(write("JobID|Submit|Elapsed|ReqGRES", f"1|{HOUR}|gpu:8"))


def test_the_table_of_jobs_keeps_user_account_partition_and_start(write):
    header = "JobID|User|Account|Partition|Submit|Elapsed|Start|NCPUS"
    jobs = cluster(write(header, f"1|ada|2024_1|a|{HOUR}|2024-01-01T00:05:00|1"), where={"account": "2024_1"}).jobs
    assert [jobs.labels[name][0] for name in ("user", "account", "partition")] == ["ada", "2024_1", "a"]
    assert (jobs.start - jobs.submit).tolist() == [300]


def test_the_json_of_sacct_is_refused_with_the_right_command(jobs_of, write):
    with pytest.raises(UserError, match="sacct --json.*SLURM_TIME_FORMAT=standard sacct .*--parsable2.*Eligible"):
        jobs_of(write('{\n  "meta": {\n "plugin": {"type": "openapi/slurmdbd"}}, "jobs": []}', name="jobs.json"))


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["submit,start,duration", "100,90,5"], "line 2, column start: '90' is before the row's submit"),
        (["submit,duration", "0,5", "60,1700000000"], "line 3, column duration.*over a year, in a log of 60 seconds"),
        (["submit,start,end,duration", "0,0,3600,3600000"], "line 2.*41.7 days, but .* 60 minutes apart"),
        (["submit,duration", "1,10", "2,20", "4,40", "7,70"], "line 5.*sum of the rows above"),
        (["submit,created_at,duration", "1,2,5"], "submit and created_at could both be the arrival"),
        (["submit,duration", "1706691600000,5"], "column duration.*may be in milliseconds.*env.time_unit"),
        (["submit,start,end", "2024-01-31 09:00Z,2024-01-31 09:00,2024-01-31 10:00"], "column start.*env.time_zone"),
        (["submit,start,end", "1706691600,45322.375,45322.4"], "column start.*before the row's submit"),
        (["submit,id,hour,duration", "2024-01-31,a,09:00,5"], "submit has no time of day, and hour may hold it"),
        (["submit,duration", "1.706692e+09,5"], "lost its last digits"),
        (["submit,duration,num_gpus", "1,5,2"], "num_gpus and gpus could both be.*env.columns.(size|gpus)=num_gpus"),
    ],
)
def test_what_cannot_be_right_is_refused(jobs_of, write, lines, message):
    header, *rows = lines
    with pytest.raises(UserError, match=message):
        jobs_of(write(f"{header},gpus", *(f"{row},1" for row in rows[:-1]), f"{rows[-1]},{max(len(rows) - 1, 1)}"))


@pytest.mark.parametrize(
    ("names", "first", "second", "columns"),
    [
        ("date,submit_time", "2024-03-13,09:00", "2024-03-14,08:30", {}),
        ("date,submit_time", "2024-03-13,900", "2024-03-14,830", {"arrival": "date", "time_of_day": "submit_time"}),
        ("submit_date,submit_time", "20240313,90000", "20240314,83000", {"time_of_day": "submit_time"}),
        ("submit,hour,minute", "2024-03-13,9,0", "2024-03-14,8,30", {"time_of_day": "hour"}),
        ("submit,minute_of_day", "2024-03-13,540", "2024-03-14,510", {"time_of_day": "minute_of_day"}),
        ("submit,Uhrzeit", "2024-03-13,09:00", "2024-03-14,08:30", {"time_of_day": "Uhrzeit"}),
    ],
)
def test_a_time_in_two_columns_is_joined_or_asked_about(jobs_of, write, names, first, second, columns):
    path = write(f"id,{names},duration,gpus", f"a,{first},5,1", f"b,{second},5,1")
    assert jobs_of(path, columns=columns)[0] == [("a", 0, 5), ("b", 84_600, 5)]
    if columns:
        with pytest.raises(UserError, match="env.columns"):
            jobs_of(path)


def test_start_and_end_take_the_rows_date_but_a_deadline_does_not(write):
    path = write("date,submit_time,start_time,end_time,deadline", "2024-03-13,09:00,09:00,09:10,00:20:00")
    assert scheduling(path).jobs[["work", "deadline"]].tolist() == [(600, 1199)]


@pytest.mark.parametrize(
    ("name", "cell", "columns"),
    [("cpu_time", "01:00:00", {}), ("shift", "06:00", {"time_of_day": False}), ("eligible", "yes", {})],
)
def test_a_column_that_is_no_point_in_time_does_no_harm(jobs_of, write, name, cell, columns):
    path = write(f"id,submit,duration,gpus,{name}", f"a,2024-03-13,5,1,{cell}")
    assert jobs_of(path, columns=columns)[0] == [("a", 0, 5)]


@pytest.mark.parametrize(("name", "seconds"), [("log.xlsx", 600.25), ("log.csv", 600)])
def test_run_times_that_a_spreadsheet_stored_as_days(jobs_of, tmp_path, name, seconds):
    frame = pd.DataFrame({"submit": ["2024-03-13 09:00"], "duration": [seconds / 86400], "gpus": [1]})
    (frame.to_excel if name.endswith("xlsx") else frame.to_csv)(tmp_path / name)
    with pytest.raises(UserError, match="may be in days.*env.time_unit=days"):
        jobs_of(tmp_path / name)
    assert jobs_of(tmp_path / name, time_unit="days")[0][0][2] == pytest.approx(seconds)


def test_two_clusters_may_each_have_a_job_with_one_id(write):
    path = write("Cluster|JobID|Submit|Elapsed|NCPUS", f"a|1|{HOUR}|4", f"b|1|{HOUR}|8", f"b|1|{HOUR}|8")
    assert cluster(path).rows["size"].tolist() == [4, 8]


def test_sacct_ids_that_were_saved_as_numbers(write):
    def sizes(*rows, name="Partition"):
        lines = (f"{row},{HOUR.replace('|', ',')}" for row in rows)
        return cluster(write(f"JobID,{name},NCPUS,Submit,Elapsed", *lines)).rows["size"].tolist()

    assert sizes("7.0,a,4", "7.0,,1", "7.1,,2", "8.0,a,8") == [4, 8]
    assert sizes("7.0,x,4", "7.1,x,2", "8.0,x,8", name="JobName") == [4, 2, 8]
    with pytest.raises(UserError, match="line 3.*a job or its step 0"):
        sizes("7.0,x,4", "7.0,x,1", name="JobName")


def test_an_swf_log_with_a_thousands_separator_and_a_placeholder(write):
    lines = (f"{job} 0 0 {run} 4 -1 -1 -1 1000 -1 1 1 1 1 1 1 -1 -1" for job, run in enumerate([100, 2**31 - 1]))
    log = cluster(write("; MaxProcs: 1,024", *lines), capacity=None)
    assert (log.capacities[""], log.rows["run"].tolist()) == (1024, [100])
    assert "Left out, a run time of over a year" in str(log.notes)


def test_an_hour_taken_for_41_days_is_seen(jobs_of, write):
    _, notes = jobs_of(write("submit,duration,gpus", "0,3600000,1", "600,3600000,1"))
    assert "span 10 minutes. The median run time is 41.7 days" in notes and "longer than the whole log" in notes


@pytest.mark.parametrize("name", ["log.csv.gz", "log.jsonl", "log.parquet", "log.xlsx"])
def test_a_log_in_every_format(jobs_of, tmp_path, name):
    frame, path = pd.read_csv(FILES / "jobs/pandas_nat.csv", parse_dates=[1, 2, 3]), tmp_path / name
    if path.suffix == ".jsonl":
        frame.to_json(path, orient="records", lines=True, date_format="iso")
    else:
        {".gz": frame.to_csv, ".parquet": frame.to_parquet, ".xlsx": frame.to_excel}[path.suffix](path)
    assert jobs_of(path)[0] == [("1", 0, 3600), ("3", 0, 3600)]


@pytest.mark.parametrize(
    ("submit", "changes", "start"),
    [
        ("2024-03-31 01:30:00", {}, "2024-03-31T02:30:00"),
        ("2024-03-31 01:30:00", {"time_zone": "Europe/Berlin"}, "2024-03-31T03:30:00"),
        ("2024-03-31T01:30:00-03:30", {}, "2024-03-31T02:30:00-03:30"),
        ("2024-03-31T00:30:00Z", {"time_zone": "Europe/Berlin"}, "2024-03-31T03:30:00+02:00"),
        ("90", {"time_unit": "minutes"}, 150),
        ("1706691600123", {}, 1706695200123),
    ],
)
def test_a_plan_is_on_the_files_own_clock(write, submit, changes, start):
    log = cluster(write("submit,duration_s,gpus", f"{submit},5,1"), **changes)
    [(_, _, planned, wait, _)] = log.plan(np.array([(3600.0, 0)], [("start", float), ("row", int)]))
    assert (planned, wait) == (start, 3600)
