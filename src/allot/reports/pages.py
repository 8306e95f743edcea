"""Filling the templates. Every value is escaped, so users' text stays text."""

from pathlib import Path
from typing import Any

from allot.evaluation.tables import Strong
from allot.reports.figures import data_uri, write_file


def write_page(template: str, path: Path, **content: Any) -> None:
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    loader = FileSystemLoader(Path(__file__).with_name("templates"))
    pages = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    pages.tests["strong"] = lambda cell: isinstance(cell, Strong)
    pages.filters["data_uri"] = data_uri
    write_file(pages.get_template(template).render(content).encode(errors="replace"), path)
