"""The saved runs as Markdown."""

from collections.abc import Iterator, Mapping, Sequence
from statistics import median
from typing import NamedTuple

from benchmarks.peers.rows import ALLOT, IMPORTS, ROWS, Race, Speed, Start
from benchmarks.peers.timing import Run

Runs = Mapping[str, Sequence[Run]]  # by library
HEADERS = {
    Speed: ("Work", "Library", "Threads", "Steps/s", "Range", "Allot ÷ it", "Start-up, s", "Compilation, s"),
    Race: ("Work", "Library", "Threads", "Seconds", "Each seed", "It ÷ Allot", "Start-up, s"),
    Start: ("Work", "Command", "Seconds", "Each run", "÷ the import"),
}


class Seconds(NamedTuple):
    value: float
    reached: bool  # if not, the true value is larger

    def __str__(self) -> str:
        return f"{'' if self.reached else '> '}{self.value:.1f}"


def seconds_to(goal: float, run: Run) -> Seconds:
    seconds = run.seconds_to(goal)
    return Seconds(run.seconds, False) if seconds is None else Seconds(seconds, True)


def median_seconds(times: Sequence[Seconds]) -> Seconds:
    """It is known exactly only if the runs that fell short could not move it."""
    least = median(time.value for time in times)
    return Seconds(least, least == median(time.value if time.reached else float("inf") for time in times))


def ratio(theirs: Seconds, ours: Seconds) -> str:
    signs = {(True, True): "", (False, True): "> ", (True, False): "< "}
    sign = signs.get((theirs.reached, ours.reached))
    return "unknown" if sign is None else f"{sign}{theirs.value / ours.value:.1f}"


def goal_of(row: Race, runs: Runs) -> float:
    return row.score or median(max(score for _, score in run.scores) for run in runs[row.peers[0]])


def markdown(results: Mapping[str, Runs], matrix_rate: float) -> str:
    tables = []
    for kind, header in HEADERS.items():
        lines = [
            (row.title if index == 0 and not cells[0] else cells[0], *cells[1:])
            for name, row in ROWS.items()
            if isinstance(row, kind) and (runs := results.get(name, {})).keys() >= {ALLOT, *row.peers}
            for index, cells in enumerate(_lines(row, {each: runs[each] for each in (ALLOT, *row.peers)}, matrix_rate))
        ]
        if lines:
            tables.append("\n".join(f"| {' | '.join(cells)} |" for cells in (header, ["---"] * len(header), *lines)))
    return "\n\n".join([*tables, f"The machine's matrix rate is {matrix_rate / 1e9:.0f} GFLOP/s."])


def _lines(row: Speed | Race | Start, runs: Runs, matrix_rate: float) -> Iterator[tuple[str, ...]]:
    if isinstance(row, Speed):
        return _speeds(row, runs, matrix_rate)
    return _races(row, runs) if isinstance(row, Race) else _starts(runs)


def _middle(runs: Sequence[Run], figure: str) -> float:
    return median(getattr(run, figure) for run in runs)


def _threads(runs: Sequence[Run]) -> str:
    return str(runs[0].threads or "default")


def _speeds(row: Speed, runs: Runs, matrix_rate: float) -> Iterator[tuple[str, ...]]:
    def rounded(rate: float) -> str:
        return f"{float(f'{rate:.3g}'):,.0f}"

    ours, limit = _middle(runs[ALLOT], "rate"), matrix_rate / row.operations
    for library, each in runs.items():
        rate, rates = _middle(each, "rate"), [run.rate for run in each]
        spread = f"{rounded(min(rates))} to {rounded(max(rates))}"
        waits = (f"{_middle(each, figure):.1f}" for figure in ("start_up", "compilation"))
        yield "", library, _threads(each), rounded(rate), spread, f"{ours / rate:.2f}", *waits
    yield (
        "",
        f"Limit, at {row.operations:,.0f} operations a step",
        "",
        rounded(limit),
        "",
        f"{ours / limit:.2f}",
        "",
        "",
    )


def _races(row: Race, runs: Runs) -> Iterator[tuple[str, ...]]:
    goals = {"": goal_of(row, runs)}
    if row.score is None:
        peers_best, rule = goals[""], runs[ALLOT][0].rule
        goals = {
            f"{row.title}, to the peer's best, {peers_best:.1f}": peers_best,
            f"To the tuned rule, {rule:.1f}": rule,
        }
    for title, goal in goals.items():
        times = {library: [seconds_to(goal, run) for run in each] for library, each in runs.items()}
        for library, each in runs.items():
            middle, seeds = median_seconds(times[library]), ", ".join(map(str, times[library]))
            sooner = "" if library == ALLOT else ratio(middle, median_seconds(times[ALLOT]))
            work = title if library == ALLOT else ""
            yield work, library, _threads(each), str(middle), seeds, sooner, f"{_middle(each, 'start_up'):.1f}"


def _starts(runs: Runs) -> Iterator[tuple[str, ...]]:
    imports = _middle(runs[IMPORTS], "first_update")
    for library, each in runs.items():
        seconds, every = _middle(each, "first_update"), ", ".join(f"{run.first_update:.1f}" for run in each)
        yield "", library, f"{seconds:.1f}", every, f"{seconds / imports:.2f}"
