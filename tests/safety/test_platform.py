"""Where Allot runs."""

import inspect
import sys
import tomllib
from types import SimpleNamespace

import pytest
from numba.core import caching
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

import allot
from allot import extend
from allot.compiling import compiled
from allot.problems.protocols import Plan
from tests.runs import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


def test_pip_refuses_a_python_that_the_manual_does_not_name():
    allowed = SpecifierSet(PROJECT["requires-python"])
    assert list(allowed.filter(f"3.{minor}" for minor in range(9, 16))) == ["3.14", "3.15"]
    assert "Python 3.14 or later" in (ROOT / "README.md").read_text()


def test_the_export_extra_is_there_on_the_default_python_and_does_not_stop_a_later_one():
    default = (ROOT / ".python-version").read_text().strip()
    for needed in map(Requirement, PROJECT["optional-dependencies"]["export"]):
        assert [needed.marker.evaluate({"python_version": each}) for each in (default, "3.15")] == [True, False]


def test_export_names_the_python_that_it_needs(in_tmp, monkeypatch):
    monkeypatch.setattr("allot.workflows.export.sys", SimpleNamespace(version_info=(3, 15, 0)))
    monkeypatch.setitem(sys.modules, "allot.networks.export", None)
    with pytest.raises(allot.UserError, match="ONNX export needs Python 3.14 for now"):
        allot.export(ROOT / "tests/data/stored/format1_lake_tabular/policy.pt")


def test_what_users_call_has_a_signature():
    """Python evaluates annotations when they are asked for, and some name what only a type checker imports."""
    offered = [getattr(module, name) for module in (allot, extend) for name in module.__all__]
    for function in filter(inspect.isfunction, [*offered, Plan.__new__, *vars(extend.CustomProblem).values()]):
        inspect.signature(function)


def test_code_compiles_where_no_folder_can_hold_a_cache(monkeypatch):
    def refuse(locator):
        raise PermissionError

    monkeypatch.setattr(caching._CacheLocator, "ensure_cache_path", refuse)
    assert compiled()(lambda number: number + 1)(1) == 2


def test_nothing_else_asks_numba_for_a_cache():
    assert [path.name for path in (ROOT / "src").rglob("*.py") if "cache=True" in path.read_text()] == ["compiling.py"]
