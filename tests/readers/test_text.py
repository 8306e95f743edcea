import gzip

import pytest

from allot.errors import UserError
from allot.problems.ordering.backlog import read_backlog
from allot.problems.ordering.files import tabulate
from allot.readers.text import MEGABYTE, open_text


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
    assert tabulate(roadmaps, {}, notes).links.tolist() == [0]
