"""The order of the packages, which pyproject.toml declares."""

from importlinter.cli import lint_imports

from tests.runs import ROOT


def test_imports_point_down_and_form_no_cycle():
    assert lint_imports(config_filename=str(ROOT / "pyproject.toml"), no_cache=True) == 0
