"""The files of a comparison: the report, the LaTeX tables and the figures."""

import re
from collections.abc import Sequence

from allot.reports import comparison_tables as tables
from allot.reports.comparison import Comparison
from allot.reports.comparison_figures import COLOURS, draw_figures
from allot.reports.latex import latex_table
from allot.reports.pages import render_page
from allot.reports.spreadsheets import as_csv
from allot.runs.names import COMPARISON_LATEX, COMPARISON_PAGE, PER_SEED


def comparison_files(comparisons: Sequence[Comparison], left_out: Sequence[str]) -> dict[str, bytes]:
    files, sections, latex = {}, [], []
    for comparison in comparisons:
        figures = draw_figures(comparison)
        prefix = re.sub(r"[^\w-]", "_", f"{comparison.problem}_{comparison.metric.name}")
        for name, encodings in figures.items():
            for suffix, content in encodings.items():
                files[f"figures/{prefix}_{name}.{suffix}"] = content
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
    files[COMPARISON_LATEX] = "\n".join(latex).encode(errors="replace")
    files[PER_SEED] = as_csv(*tables.per_seed_rows(comparisons))
    runs = sum(len(group.runs) for comparison in comparisons for group in comparison.groups)
    files[COMPARISON_PAGE] = render_page(
        "comparison.html",
        title="Allot: a comparison of runs",
        facts=[f"runs {runs}", *dict.fromkeys(comparison.problem for comparison in comparisons)],
        sections=sections,
        left_out=left_out,
        most_drawn=len(COLOURS),
    )
    return files
