import gzip

import numpy as np
import pytest

from allot.data.job_logs import read_timed_jobs
from allot.data.text import MEGABYTE, open_text
from allot.data.times import Spelling
from allot.errors import UserError
from allot.problems.inspection.die_table import read_die_table
from allot.problems.ordering.backlog import read_backlog
from allot.problems.ordering.files import tabulate


def test_the_size_limit_holds_for_what_gzip_unpacks(tmp_path):
    path = tmp_path / "log.gz"
    path.write_bytes(gzip.compress(b"1\n" * MEGABYTE))
    with open_text(path, 2) as stream:
        assert len(stream.read()) == 2 * MEGABYTE
    with pytest.raises(UserError, match="unpacks to more than 1 MB"), open_text(path, 1) as stream:
        stream.read()


def test_a_gzip_file_cut_short_is_refused(tmp_path):
    path = tmp_path / "log.gz"
    path.write_bytes(gzip.compress(b"1\n" * 1000)[:-10])
    with pytest.raises(UserError, match="damaged or unfinished"), open_text(path, 1) as stream:
        stream.read()


def test_a_pasted_backlog_finds_ids_however_their_accents_are_stored(tmp_path):
    path = tmp_path / "backlog.csv"
    path.write_text("```csv\nid,value,effort,depends_on\ncafe\u0301,1,1,\nb,1,1,Caf\u00e9\n```\n", encoding="utf-8")
    roadmaps, notes = read_backlog(path, {}, None)
    assert tabulate(roadmaps, {}, {}, notes).links.tolist() == [0]


def test_a_spreadsheets_day_numbers_are_not_taken_for_seconds(tmp_path):
    def arrivals(name):
        path = tmp_path / "log.csv"
        path.write_text(f"{name},duration\n45322.25,60\n45323.5,60\n")
        return np.diff(read_timed_jobs(path, {}, Spelling("seconds"), {}).arrival.seconds).tolist()

    with pytest.raises(UserError, match="line 2, column submit: '45322.25' may be .* day numbers"):
        arrivals("submit")
    assert (arrivals("submit_days"), arrivals("submit_s")) == ([30 * 3600], [1.25])


def test_die_positions_as_numpy_saves_them(tmp_path):
    path = tmp_path / "wafer.csv"
    np.savetxt(path, [[11, -1, 1], [12, -1, 2]], delimiter=",", header="x,y,bin")
    assert read_die_table(path, {}, [1]).origins.tolist() == [[11, -1]]
    np.savetxt(path, [[11.5, -1, 1]], delimiter=",", header="x,y,bin")
    with pytest.raises(UserError, match="column # x: .* is not a whole number"):
        read_die_table(path, {}, [1])
