"""The order of the packages, which pyproject.toml declares."""

import subprocess
import sys

from tests.runs import ROOT


def test_imports_point_down_and_form_no_cycle():
    # In a process of its own, since the linter switches off every logger that exists.
    script = "from importlinter.cli import lint_imports; raise SystemExit(lint_imports(no_cache=True))"
    linter = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True)
    assert linter.returncode == 0 and "0 broken" in linter.stdout, linter.stdout + linter.stderr
