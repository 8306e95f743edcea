"""The files of a comparison: the report, the LaTeX tables and the figures."""

import re
from collections.abc import Sequence
from pathlib import Path

from allot.reports import comparison_tables as tables
from allot.reports.comparison import Comparison
from allot.reports.comparison_figures import COLOURS, draw_figures
from allot.reports.figures import write_file
from allot.reports.latex import latex_table
from allot.reports.pages import write_page


def write_comparison(comparisons: Sequence[Comparison], left_out: Sequence[str], folder: Path) -> None:
    sections, latex = [], []
    for comparison in comparisons:
        figures = draw_figures(comparison)
        prefix = re.sub(r"[^\w-]", "_", f"{comparison.problem}_{comparison.metric.name}")
        for name, encodings in figures.items():
            for suffix, content in encodings.items():
                write_file(content, folder / "figures" / f"{prefix}_{name}.{suffix}")
        groups, improvements = tables.groups_table(comparison), tables.improvements_table(comparison)
        latex += [latex_table(groups, comparison.notes), *([latex_table(improvements)] if improvements else ())]
        sections.append(
            {
                "comparison": comparison,
                "groups": groups,
                "improvements": improvements,
                "settings": tables.settings_table(comparison),
                "figures": {name.replace("_", " "): encodings["svg"] for name, encodings in figures.items()},
            }
        )
    write_file("\n".join(latex).encode(errors="replace"), folder / "comparison.tex")
    runs = sum(len(group.runs) for comparison in comparisons for group in comparison.groups)
    write_page(
        "comparison.html",
        folder / "comparison.html",
        title="Allot: a comparison of runs",
        facts=[f"runs {runs}", *dict.fromkeys(comparison.problem for comparison in comparisons)],
        sections=sections,
        left_out=left_out,
        most_drawn=len(COLOURS),
    )
