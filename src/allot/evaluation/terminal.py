"""Results as the terminal shows them."""

from collections.abc import Iterable

from rich import box
from rich.console import Console
from rich.table import Table

from allot.evaluation.results import POLICY, Results


def make_console() -> Console:
    """Markup is off: names from users' files stay text."""
    return Console(markup=False, emoji=False, highlight=False, soft_wrap=True)


def print_notes(console: Console, notes: Iterable[str]) -> None:
    for note in notes:
        console.print(f"- {note}")


def print_results(console: Console, results: Results) -> None:
    metric, show = results.metric, results.metric.show
    table = Table("", box=box.SIMPLE_HEAD)
    for heading in (metric.name, "policy minus rule", "95% interval"):
        table.add_column(heading, justify="right")
    table.add_row(POLICY, show(results.scores[POLICY]), style="bold")
    for name in sorted(results.differences, key=lambda name: -metric.sign * results.scores[name]):
        mean, interval = results.differences[name]
        label = f"{name} (best on validation)" if name == results.rules["best"] else name
        ends = " to ".join(show(end, signed=True) for end in interval or ())
        table.add_row(label, show(results.scores[name]), show(mean, signed=True), ends)
    direction = "higher" if metric.higher_is_better else "lower"
    console.print(f"\nMeans over {results.instances:,} instances, the same for all; {direction} is better.")
    console.print(table)
    console.print(results.verdict, style="bold")
