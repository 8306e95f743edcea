"""How a file is split and cut into windows."""

import pytest

from allot.data.split import Split, Windowing, cut_into_windows

NOTHING = range(0)


def spans(windows, keys):
    return list(zip(windows.starts[keys].tolist(), windows.stops[keys].tolist(), strict=True))


def test_instances_are_split_in_order():
    assert Split.in_order(10) == (range(6), range(6, 8), range(8, 10))
    assert not any(Split.in_order(2))


def test_the_windows_of_a_log_on_paper():
    windows = cut_into_windows(20, Split.in_order(20), Windowing("job", 3), NOTHING, NOTHING)
    assert spans(windows, windows.training) == [(first, first + 3) for first in range(10)] + [(10, 12), (11, 12)]
    assert spans(windows, windows.validation) == [(12, 14), (14, 16)]
    assert spans(windows, windows.test) == [(16, 18), (18, 20)]
    assert spans(windows, windows.unseen) == [(0, 2)] + [(first, first + 3) for first in range(2, 20, 3)]
    assert spans(windows, windows.whole) == [(0, 20)] and windows.tuning == windows.training


@pytest.mark.parametrize(
    ("seen", "unseen"),
    [(range(4, 17), [(0, 4), (17, 20)]), (range(1, 17), [(17, 20)]), (range(19), [(19, 20)]), (range(20), [])],
)
def test_windows_keep_out_of_what_was_seen(seen, unseen):
    windowing = Windowing("job", 4)
    windows = cut_into_windows(20, Split.in_order(20), windowing, trained=range(seen.start, 14), seen=seen)
    assert spans(windows, windows.validation) == [(14, 16)]
    assert spans(windows, windows.unseen) == unseen and spans(windows, windows.test) == unseen[-1:]
    whole = cut_into_windows(20, Split.in_order(20), Windowing("job", 1, in_one_piece=3), range(seen.start, 14), seen)
    assert spans(whole, whole.validation) == [(14, 16)] and spans(whole, whole.test) == unseen[-1:]
    assert spans(whole, whole.tuning) == [(first, first + 3) for first in range(10)]
