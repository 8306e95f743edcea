"""Filling the templates. Every value is escaped, so users' text stays text."""

from pathlib import Path
from typing import Any

from allot.reports.figures import data_uri
from allot.shown import Strong


def render_page(template: str, **content: Any) -> bytes:
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    loader = FileSystemLoader(Path(__file__).with_name("templates"))
    pages = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    pages.tests["strong"] = lambda cell: isinstance(cell, Strong)
    pages.filters["data_uri"] = data_uri
    return pages.get_template(template).render(content).encode(errors="replace")
