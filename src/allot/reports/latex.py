"""Tables for papers. They need the packages booktabs and graphicx."""

import re
from collections.abc import Iterable

from allot.evaluation.tables import TextTable

ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}", "*": "{*}"}
)
WIDEST_TABLE, WIDEST_NAME = 80, 36  # in characters; a wider table is shrunk to the page, and a wider name wrapped


def latex_table(table: TextTable, notes: Iterable[str] = ()) -> str:
    names, *figures = (max(map(len, column)) for column in zip(table.headings, *table.rows, strict=True))
    is_wide = names + sum(width + 1 for width in figures) > WIDEST_TABLE
    tabular = [
        rf"\begin{{tabular}}{{{'p{17em}' if names > WIDEST_NAME else 'l'}{'r' * len(figures)}}}",
        r"\toprule",
        _line(table.headings),
        r"\midrule",
        *map(_line, table.rows),
        r"\bottomrule",
        r"\end{tabular}%",
    ]
    lines = [
        r"\begin{table}",
        r"\centering\footnotesize\setlength{\tabcolsep}{4pt}",
        *([r"\resizebox{\linewidth}{!}{%", *tabular, "}"] if is_wide else tabular),
        rf"\caption{{{_escaped(' '.join([table.caption, *notes]))}}}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _line(cells: Iterable[str]) -> str:
    return " & ".join(map(_escaped, cells)) + r" \\"


def _escaped(text: str) -> str:
    return re.sub(r"(?<!\S)-(?=\d)", "$-$", " ".join(text.split()).translate(ESCAPES))
