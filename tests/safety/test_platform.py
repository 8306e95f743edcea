"""Where Allot runs."""

import tomllib

from numba.core import caching
from packaging.specifiers import SpecifierSet

from allot.compiling import compiled
from tests.runs import ROOT


def test_pip_refuses_a_python_that_the_manual_does_not_name():
    allowed = SpecifierSet(tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["requires-python"])
    assert list(allowed.filter(f"3.{minor}" for minor in range(9, 17))) == ["3.11", "3.12", "3.13"]
    assert "Python 3.11 to 3.13" in (ROOT / "README.md").read_text()


def test_code_compiles_where_no_folder_can_hold_a_cache(monkeypatch):
    def refuse(locator):
        raise PermissionError

    monkeypatch.setattr(caching._CacheLocator, "ensure_cache_path", refuse)
    assert compiled()(lambda number: number + 1)(1) == 2


def test_nothing_else_asks_numba_for_a_cache():
    assert [path.name for path in (ROOT / "src").rglob("*.py") if "cache=True" in path.read_text()] == ["compiling.py"]
