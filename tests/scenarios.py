"""Scheduling problems from scenarios that a test writes down."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

from allot.problems.registry import make_problem


def scheduling_of(*scenarios, **changes):
    with TemporaryDirectory() as folder:
        (file := Path(folder) / "scenarios.json").write_text(json.dumps(scenarios))
        return make_problem("scheduling", data=str(file), **changes)
