import gzip
from pathlib import Path

import pytest
import yaml

from allot.errors import UserError
from allot.problems.cluster.replay import read_log
from allot.problems.cluster.settings import ClusterSettings
from allot.settings import CONF

PUBLIC = Path(__file__).parents[3] / "shared" / "data" / "jobs"
DEFAULTS = yaml.safe_load((CONF / "env" / "cluster.yaml").read_text())

SACCT = """\
JobID|JobName|Partition|Submit|Start|End|Elapsed|Timelimit|NCPUS|ReqTRES|AllocTRES
1|"a|gpu|2024-01-01T00:01:00|2024-01-01T00:02:00|2024-01-02T02:05:04|1-02:03:04|2-00:00:00|8|gres/gpu=2|cpu=8,gres/gpu:a100=2,gres/gpu=2
1.batch|batch||2024-01-01T00:02:00|2024-01-01T00:02:00|2024-01-02T02:05:04|1-02:03:04||8||cpu=8,gres/gpu=2
2_7|x|y|z|gpu|2024-01-01T00:00:00|2024-01-01T00:00:00|2024-01-01T00:05:30|05:30|30:00|2||cpu=2,gres/gpu:a=1,gres/gpu:b=2
2_[8-99%4]|x|gpu|2024-01-01T00:00:00|Unknown|Unknown|00:00:00|30:00|0|gres/gpu=1|
3+0|het|cpu|2024-01-01T00:03:00|2024-01-01T00:03:00|2024-01-01T00:04:00|00:01:00|UNLIMITED|2K||cpu=2048,gres/gpumem=8G,gres/gpuutil=9
3+0.0|step||2024-01-01T00:03:00|2024-01-01T00:03:00|2024-01-01T00:04:00|00:01:00||1||cpu=1
4|running|gpu|2024-01-01T00:04:00|2024-01-01T00:04:00|Unknown|00:09:00|INVALID|1||cpu=1,gres/gpu=1
5|cancelled|gpu|2024-01-01T00:04:00|None|2024-01-01T00:05:00|00:00:00|01:00:00|0|gres/gpu=1|
6|requeued|gpu|2024-01-01T00:05:00|2024-01-01T00:05:00|2024-01-01T00:05:10|00:00:10|Partition_Limit|1||cpu=1,gres/gpu=1
6|requeued|gpu|2024-01-01T00:05:10|2024-01-01T00:06:00|2024-01-01T00:07:20|00:01:20|00:01:00|1||cpu=1,gres/gpu=1
"""
SWF = """\
; MaxNodes: 2
; MaxProcs: 8
  1  50  0 100  2 -1 -1  4 200 -1 1 7 1 -1 1 1 -1 -1
  2  20  0  30  8 -1 -1 -1  10 -1 1 9 1 -1 1 1 -1 -1

  3  50  0   5 -1 -1 -1  1  -1 -1 1 7 1 -1 1 2 -1 -1
  4  10  0   0  1 -1 -1  1  60 -1 1 7 1 -1 1 1 -1 -1
  5  11  0  10  9 -1 -1  1  60 -1 1 7 1 -1 1 1 -1 -1
  6  12  0  10 -1 -1 -1 -1  60 -1 1 7 1 -1 1 1 -1 -1
  1  50  0  40  2 -1 -1  4 200 -1 2 7 1 -1 1 1 -1 -1
"""
CSV = """\
id,submit,start,duration,time_limit_min,gpus,cores,cluster
a,100,100,60,2,0.5,4,11e5
b,110,160,30,UNLIMITED,4,16,11e5
c,120,170,45,1,2,8,103959
d,130,130,10,1,0,1,cpu
"""


def settings(columns=None, **changes):
    values = {key: value for key, value in DEFAULTS.items() if key in ClusterSettings.model_fields} | changes
    return ClusterSettings.checked(values | {"columns": DEFAULTS["columns"] | (columns or {})}, "env")


@pytest.fixture
def read(tmp_path):
    def read_text(text, packed=False, **changes):
        path = tmp_path / "log"  # no suffix: the content must show the format
        path.write_bytes(gzip.compress(text.encode()) if packed else text.encode())
        return read_log(path, settings(**changes))

    return read_text


def jobs(log):
    return [
        (name, *row)
        for name, row in zip(log.jobs.ids, log.rows[["submit", "run", "estimate", "size"]].tolist(), strict=True)
    ]


def said(log):
    return "\n".join(log.notes)


def test_sacct_gives_each_finished_run_with_its_gpus(read):
    log = read(SACCT, capacity=8)
    assert jobs(log) == [
        ("2_7", 0, 330, 1800, 3),
        ("1", 60, 93784, 172800, 2),
        ("6", 300, 10, 10, 1),
        ("6#2", 310, 80, 80, 1),
    ]
    assert (log.pool.split()[1], log.origin, log.jobs.clock.has_dates) == ("GPUs", 1704067200, True)
    assert "no time limit for 1 of 4 jobs" in log.notes[0]
    for fact in (
        "8 jobs, 7 of them asking",
        "2 lines skipped as job steps",
        "never started: 2",
        "no end or run time: 1",
    ):
        assert fact in said(log)


def test_a_partition_without_gpus_is_a_pool_of_processors(read):
    log = read(SACCT, capacity=4096, where="partition=cpu")
    assert (jobs(log), log.pool.split()[1]) == ([("3+0", 0, 60, 60, 2048)], "processors")
    assert read(SACCT, capacity=8, unit="processors").rows["size"].tolist() == [2, 8, 1, 1]


def test_sacct_without_a_header_needs_only_its_leading_fields(read):
    text = "".join(f"{line}☃more☃\n" for line in SACCT.replace("|", "☃").splitlines()[1:])
    log = read(
        text, capacity=8, separator="☃", fields=["JobID", 2, "Submit", "Start", "End", 1, "Timelimit", 2, "AllocTRES"]
    )
    assert jobs(log) == jobs(read(SACCT, capacity=8))


def test_raw_fields_and_unix_times(read):
    log = read("JobIDRaw|Submit|ElapsedRaw|TimelimitRaw|AllocCPUS|\n9|1700000000|90|30|4|\n", capacity=4)
    assert (jobs(log), log.origin) == ([("9", 0, 90, 1800, 4)], 1700000000)


def test_joined_dumps_count_a_job_once_and_trust_the_later(read):
    header, start = "JobID|Submit|Start|End|NCPUS\n", "7|2024-01-31T23:00:00|2024-01-31T23:00:00"
    log = read(f"{header}{start}|Unknown|1\n{header}{start}|2024-02-01T01:00:00|1\n", capacity=1)
    assert jobs(log) == [("7", 0, 7200, 7200, 1)]
    assert "listed again further down: 1 row" in said(log)


def test_sacct_saved_by_a_spreadsheet(read):
    log = read('Job ID,Submit,Elapsed,Alloc TRES\n1,2024-01-31 23:00,01:00,"cpu=8,gres/gpu=2"\n', capacity=2)
    assert jobs(log) == [("1", 0, 60, 60, 2)]


def test_swf_follows_the_archives_conventions(read):
    log = read(SWF)
    assert jobs(log) == [("2", 0, 30, 30, 8), ("1", 30, 100, 200, 4), ("3", 30, 5, 5, 1)]
    assert (log.pool, log.origin, log.jobs.clock.has_dates) == ("8 processors", 20, False)
    for fact in (
        "run time of zero: 1",
        "no processors: 1",
        "(env.capacity=8): 1",
        "piece of a job",
        "2 values of part",
    ):
        assert fact in said(log)
    assert read(SWF, where={"user": 7, "partition": [1, 2]}).jobs.ids.tolist() == ["1", "3"]


def test_csv_counts_gpus_or_processors(read):
    assert jobs(read(CSV, capacity=4)) == [("a", 0, 60, 120, 1), ("b", 10, 30, 30, 4), ("c", 20, 45, 60, 2)]
    assert read(CSV, capacity=8, unit="processors").rows["size"].tolist() == [4, 8, 1]
    assert read(CSV, capacity=8, columns={"size": "cores"}).pool == "8 processors"
    assert read(CSV, capacity=8, columns={"size": False}).rows["size"].tolist() == [1, 1, 1, 1]


@pytest.mark.parametrize(
    ("where", "kept"),
    [({"cluster": "11E5"}, "ab"), ({"Cluster": 103959}, "c"), ("cluster:11e5", "ab"), ("cluster=11e5,103959", "abc")],
)
def test_where_compares_text(read, where, kept):
    log = read(CSV, capacity=4, where=where)
    assert "".join(log.jobs.ids) == kept
    assert "share one pool" not in said(log)


@pytest.mark.parametrize("text", [SACCT, SWF, CSV], ids=["sacct", "swf", "csv"])
def test_gzip_and_windows_line_ends_change_nothing(read, text):
    assert jobs(read("\ufeff" + text.replace("\n", "\r\n"), packed=True, capacity=8)) == jobs(read(text, capacity=8))


@pytest.mark.parametrize("text", [SACCT, SWF, CSV], ids=["sacct", "swf", "csv"])
def test_an_endless_line_is_refused_wherever_it_stands(read, text):
    number = len(text.splitlines()) + 2001
    with pytest.raises(UserError, match=f"line {number} is longer than 100,000 characters"):
        read(text + "\n" * 2000 + "1" * 200_000, capacity=8)


@pytest.mark.parametrize(
    ("text", "changes", "message"),
    [
        (CSV, {"capacity": None}, "Set env.capacity. Its peak use is 6 GPUs, and its largest job takes 4"),
        (CSV, {"where": {"cluster": "x"}}, r"matches no job.* 11e5 \(2\), 103959 \(1\), cpu \(1\)"),
        (CSV, {"where": {"clustr": "x"}}, "no column clustr. Did you mean cluster"),
        (CSV, {"where": "cluster"}, "give a column and the value"),
        ("submit,duration\n1,2\n", {}, "no size column"),
        (SWF, {"where": {"cluster": 1}}, "no column cluster.*queue, partition"),
        (SWF, {"unit": "gpus"}, "counts only processors"),
        (SWF, {"time_unit": "minutes"}, "env.time_unit does not apply"),
        (SWF + "7 1 2 3\n", {}, "line 11 has 4 fields"),
        (SWF.replace(" 30 ", " x ").replace(" 100 ", " 1 "), {}, "line 4, column run: 'x' is not a number"),
        (SACCT.partition("\n")[2], {}, "name its fields"),
        (SACCT, {"fields": ["JobID", 20]}, "covers 21 fields, but the lines .* have 11"),
        (SACCT + "7|cut|gpu|2024-01", {}, "line 12 has 4 fields, not 11"),
        (SACCT.replace("05:30|30:00", "soon|30:00"), {}, "line 4, column Elapsed: 'soon'"),
        (SACCT, {"where": "partition:cpu"}, r"no job that can be used.*larger than the pool"),
        ("JobID|Submit|Elapsed|NCPUS\n1|300.5|01:00|1\n", {}, "neither a date nor seconds since 1970"),
        ("JobID|JobName|AllocCPUS|State\n1|a|1|COMPLETED\n", {}, "needs Submit.*--parsable2"),
        ("JobID    State \n------ ------ \n1  FAILED \n", {}, "table for the eye.*--parsable2"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_mistakes_are_named(read, text, changes, message):
    with pytest.raises(UserError, match=message):
        read(text, **{"capacity": 8, **changes})


needs_public_logs = pytest.mark.skipif(not PUBLIC.is_dir(), reason="the public logs are not here")


@needs_public_logs
@pytest.mark.parametrize(
    ("name", "changes", "usable"),
    [
        ("lublin_256.swf", {}, 10_000),
        ("nasa_ipsc.swf", {"capacity": 64}, 17_671),
        ("philly.csv", {"capacity": 32, "where": {"cluster": "6c71a0"}}, 9_953),
    ],
)
def test_public_logs_have_the_known_number_of_usable_jobs(name, changes, usable):
    log = read_log(PUBLIC / name, settings(**changes))
    assert len(log.jobs.ids) == usable
    assert f"no time limit for any of its {usable:,} jobs" in log.notes[0]


@needs_public_logs
def test_the_groningen_dump():
    fields = "JobID,2,Partition,2,NCPUS,2,Submit,Start,End,Timelimit,Elapsed,7,ReqTRES,AllocTRES"
    log = read_log(PUBLIC / "groningen_sacct.txt", settings(capacity=8, fields=fields, separator="☃"))
    assert "100 jobs, 11 of them asking for GPUs" in said(log)
    assert "142 lines skipped as job steps" in said(log)
