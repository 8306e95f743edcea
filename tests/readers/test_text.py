import gzip

import numpy as np
import pandas as pd
import pytest

from allot.data import text
from allot.data.job_logs import read_jobs
from allot.data.number_rows import read_numbers
from allot.data.settings import JobLogSettings
from allot.data.text import MEGABYTE, read_lines, read_text
from allot.errors import UserError
from allot.problems.inspection.die_table import read_die_table
from allot.problems.ordering.backlog import read_backlog
from allot.problems.ordering.files import tabulate


def test_the_size_limit_holds_for_what_gzip_unpacks(tmp_path, monkeypatch):
    path = tmp_path / "log.gz"
    path.write_bytes(gzip.compress((b"1" * 1023 + b"\n") * 2048))
    assert len(read_text(path, 2)) == 2 * MEGABYTE
    with pytest.raises(UserError, match="more than the limit for this format, 1 MB"):
        read_text(path, 1)
    monkeypatch.setattr(text, "MAX_MEGABYTES", 1)
    with pytest.raises(UserError, match="more than the limit for this format, 1 MB"):
        list(read_lines(path))


def test_a_gzip_file_cut_short_is_refused(tmp_path):
    path = tmp_path / "log.gz"
    path.write_bytes(gzip.compress(b"1\n" * 1000)[:-10])
    with pytest.raises(UserError, match="damaged or unfinished"):
        read_text(path, 1)


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.csv", lambda frame, path: path.write_text("1, -2,\n\n3,4\n")),
        ("a.tsv.gz", lambda frame, path: frame.to_csv(path, sep="\t", header=False, index=False)),
        ("a.xlsx", lambda frame, path: frame.to_excel(path, header=False, index=False)),
        ("a.parquet", lambda frame, path: frame.to_parquet(path)),
        ("a.jsonl", lambda frame, path: path.write_text('{"sizes": [1, -2]}\n{"sizes": [3, 4]}\n')),
    ],
)
def test_rows_of_numbers_in_every_format(tmp_path, name, write):
    write(pd.DataFrame({"a": [1, 3], "b": [-2, 4]}), tmp_path / name)
    assert read_numbers(str(tmp_path / name), int).tolist() == [[1, -2], [3, 4]]


def test_a_point_between_semicolons_may_separate_thousands(tmp_path):
    (tmp_path / "a.csv").write_text("5;1.200\n")
    with pytest.raises(UserError, match="1.200 may separate thousands"):
        read_numbers(str(tmp_path / "a.csv"))


def test_a_pasted_backlog_finds_ids_however_their_accents_are_stored(tmp_path):
    path = tmp_path / "backlog.csv"
    path.write_text("```csv\nid,value,effort,depends_on\ncafe\u0301,1,1,\nb,1,1,Caf\u00e9\n```\n", encoding="utf-8")
    roadmaps, notes = read_backlog(path, {}, None)
    assert tabulate(roadmaps, {}, {}, notes).links.tolist() == [0]


def test_a_spreadsheets_day_numbers_are_not_taken_for_seconds(tmp_path):
    def arrivals(name):
        path = tmp_path / "log.csv"
        path.write_text(f"{name},duration\n45322.25,60\n45323.5,60\n")
        return np.diff(read_jobs(path, JobLogSettings(), {}).submit).tolist()

    with pytest.raises(UserError, match="line 2, column submit: '45322.25' may be .* day numbers"):
        arrivals("submit")
    assert (arrivals("submit_days"), arrivals("submit_s")) == ([30 * 3600], [1.25])


def test_die_positions_as_numpy_saves_them(tmp_path):
    path = tmp_path / "wafer.csv"
    np.savetxt(path, [[11, -1, 1], [12, -1, 2]], delimiter=",", header="x,y,bin")
    assert read_die_table(path, {}, [1]).points.tolist() == [[11, -1], [12, -1]]
    np.savetxt(path, [[11.5, -1, 1]], delimiter=",", header="x,y,bin")
    with pytest.raises(UserError, match="column # x: .* is not a whole number"):
        read_die_table(path, {}, [1])
