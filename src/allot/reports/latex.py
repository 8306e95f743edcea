"""Tables for papers. They need the packages booktabs and graphicx."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from allot.shown import ShownTable

if TYPE_CHECKING:
    from pandas.io.formats.style import Styler

WIDEST_TABLE = 80  # in characters; a wider one is shrunk to the page


def latex_table(table: ShownTable, notes: Sequence[str] = ()) -> str:
    widths = [max(map(len, column)) + 1 for column in zip(table.headings, *table.rows, strict=True)]
    tabular = _styled(table.rows, table.headings).to_latex(column_format="l" + "r" * (len(widths) - 1), hrules=True)
    if sum(widths) > WIDEST_TABLE:
        tabular = f"\\resizebox{{\\linewidth}}{{!}}{{%\n{tabular}}}\n"
    caption = _styled([[" ".join([table.caption, *notes])]], [""]).hide(axis="columns").to_string().strip()
    return f"\\begin{{table}}\n\\centering\\footnotesize\n{tabular}\\caption{{{caption}}}\n\\end{{table}}\n"


def _styled(rows: Sequence[Sequence[str]], headings: Sequence[str]) -> Styler:
    """With every cell escaped, so that users' text stays text."""
    from pandas import DataFrame  # slow to import

    style = DataFrame(rows, columns=headings).style.hide(axis="index")
    return style.format(escape="latex").format_index(escape="latex", axis="columns")
