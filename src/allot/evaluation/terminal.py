"""Results as the terminal shows them."""

import sys
from collections.abc import Iterable

from rich import box
from rich.console import Console
from rich.table import Column, Table

from allot.evaluation.results import POLICY, Results


def make_console() -> Console:
    """Markup is off: names from users' files stay text. A pipe has no edge to wrap at."""
    width = None if sys.stdout.isatty() else 200
    return Console(markup=False, emoji=False, highlight=False, soft_wrap=True, width=width)


def print_notes(console: Console, notes: Iterable[str]) -> None:
    for note in notes:
        console.print(f"- {note}")


def print_results(console: Console, results: Results) -> None:
    metric, show, best = results.metric, results.metric.show, results.rules["best"]
    table = _table("", metric.name, "policy minus rule", "95% interval")
    table.add_row(POLICY, show(results.scores[POLICY]), style="bold")
    for name in sorted(results.differences, key=lambda name: -metric.sign * results.scores[name]):
        table.add_row(f"{name} *" if name == best else name, *_against(results, name))
    direction = "higher" if metric.higher_is_better else "lower"
    console.print(
        f"\nMeans over {results.instances:,} instances; {direction} is better. * is the best rule on validation."
    )
    console.print(table)

    if groups := results.by_group():
        table = _table(results.grouped_by, "count", POLICY, best, "difference", "95% interval")
        for label, group in groups.items():
            table.add_row(label, f"{group.instances:,}", show(group.scores[POLICY]), *_against(group, best))
        console.print(table)
    if results.optimum:
        shares = (f"{name} {results.scores[name] / results.optimum:.2%}" for name in (POLICY, best))
        console.print(f"Of the exact optimum, {show(results.optimum)}: {', '.join(shares)}.")
    if results.unseen_states is not None:
        console.print(f"{results.unseen_states:.1%} of the states met here were never seen in training.")
    console.print(results.verdict, style="bold")


def _table(first: str, *figures: str) -> Table:
    columns = (Column(heading, justify="right", no_wrap=True) for heading in figures)
    return Table(Column(first, overflow="fold"), *columns, box=box.SIMPLE_HEAD, padding=(0, 1, 0, 0))


def _against(results: Results, rule: str) -> tuple[str, str, str]:
    (mean, interval), show = results.differences[rule], results.metric.show
    ends = " to ".join(show(end, signed=True) for end in interval or ())
    return show(results.scores[rule]), show(mean, signed=True), ends
