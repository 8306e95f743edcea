"""Results as the terminal shows them."""

import sys
from collections.abc import Iterable, Iterator
from typing import Any

import rich.table
from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from allot.errors import printable
from allot.evaluation.results import Results
from allot.evaluation.verdicts import statements
from allot.reports.tables import groups_table, guards_table, measures_table, remarks, scores_table
from allot.shown import ShownTable, Strong

GAP = 2  # between columns


class _TextConsole(Console):
    def render_str(self, text: str, **options: Any) -> Text:
        return super().render_str(printable(text), **options)


def make_console() -> Console:
    """Names from users' files stay text: markup is off, and escape sequences are shown. A pipe has no edge."""
    width = None if sys.stdout.isatty() else 200
    return _TextConsole(markup=False, emoji=False, highlight=False, soft_wrap=True, width=width)


def print_notes(console: Console, notes: Iterable[str]) -> None:
    for note in notes:
        console.print(f"- {note}")


def print_results(console: Console, results: Results) -> None:
    console.print()
    tables = scores_table(results), measures_table(results), guards_table(results), groups_table(results)
    for table in filter(None, (*tables, *results.findings.tables)):
        print_table(console, table)
    for rule in dict.fromkeys((results.rules["best"], results.recommended)):
        if rule in results.formulas and not results.broken_guards(rule):
            console.print(f"{rule}, as tuned: {results.formulas[rule]}")
    for remark in remarks(results):
        console.print(remark)
    console.print("\n".join(statements(results)), style="bold")


def print_table(console: Console, table: ShownTable) -> None:
    console.print(table.caption)
    for columns in _parts_that_fit(table, console.width):
        shown = rich.table.Table(box=box.SIMPLE_HEAD, padding=(0, 1, 0, 0))
        shown.add_column(table.headings[0], overflow="fold")
        for column in columns:
            shown.add_column(table.headings[column], justify="right", no_wrap=True)
        for row in table.rows:
            shown.add_row(
                *(Text(printable(row[at]), "bold" if isinstance(row[at], Strong) else "") for at in (0, *columns))
            )
        console.print(shown)


def _parts_that_fit(table: ShownTable, room: int) -> Iterator[list[int]]:
    """A table too wide for the terminal goes on below, so that no figure is cut."""
    widths = [max(map(cell_len, column)) + GAP for column in zip(table.headings, *table.rows, strict=True)]
    room -= min(widths[0], room // 3) + GAP
    part: list[int] = []
    for column in range(1, len(widths)):
        if part and sum(widths[at] for at in (*part, column)) > room:
            yield part
            part = []
        part.append(column)
    yield part
