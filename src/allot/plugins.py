"""Folders and packages that add problems, agents, networks and presets. The user names them; a saved file cannot."""

import os
import re
import sys
from collections.abc import Iterable
from functools import cache
from importlib import import_module
from importlib.metadata import entry_points
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from allot.errors import UserError
from allot.settings import CONF

VARIABLE = "ALLOT_PLUGINS"  # it holds the named folders, so that worker processes find them too
ENTRY_POINTS = "allot.plugins"
HOW_TO_NAME = f"add plugins=FOLDER, set {VARIABLE}, or install its package"

type Folders = str | Path | Iterable[str | Path] | None


class Plugin(NamedTuple):
    folder: Path  # laid out like `conf/`, with Python files beside the groups
    package: str = ""  # the folder's own name in imports; none if it is on `sys.path`

    def source_of(self, module: str) -> Path | None:
        """The file behind a module of this plugin, found without importing anything."""
        parts, own = module.split("."), self.package.split(".") if self.package else []
        if parts[: len(own)] != own or not all(part.isidentifier() for part in parts):
            return None
        path = self.folder.joinpath(*parts[len(own) :])
        return next((file for file in (path / "__init__.py", path.with_suffix(".py")) if file.is_file()), None)


def add(folders: Folders) -> None:
    """Name plugin folders, for this process and those that it starts."""
    given = [folders] if isinstance(folders, str | Path) else list(folders or ())
    named = [Path(part).expanduser().resolve() for each in given for part in str(each).split(os.pathsep) if part]
    for key, listed in (("plugins", named), (VARIABLE, _named_folders())):
        for folder in listed:
            if not folder.is_dir():
                raise UserError(f"{key}={folder} is not a folder. Name the one that holds the plugin's Python files.")
    if every := dict.fromkeys([*_named_folders(), *named]):
        os.environ[VARIABLE] = os.pathsep.join(map(str, every))


def active() -> list[Plugin]:
    """The named folders, which are importable from now on, and the installed packages."""
    folders = _named_folders()
    sys.path += [str(folder) for folder in folders if str(folder) not in sys.path]
    return [*map(Plugin, folders), *_installed()]


def _named_folders() -> list[Path]:
    return [Path(part).expanduser().resolve() for part in os.environ.get(VARIABLE, "").split(os.pathsep) if part]


@cache
def _installed() -> list[Plugin]:
    packages = {point.module: find_spec(point.module) for point in entry_points(group=ENTRY_POINTS)}
    return [
        Plugin(Path(folder), name)
        for name, found in packages.items()
        for folder in (found and found.submodule_search_locations) or ()
    ]


def options(group: str) -> dict[str, Path]:
    """The files of a config group, by name: Allot's, then the plugins'. As in Hydra, the first of a name counts."""
    files: dict[str, Path] = {}
    for folder in (CONF, *(plugin.folder for plugin in active())):
        for file in sorted((folder / group).glob("*.yaml")):
            files.setdefault(file.stem, file)
    return files


def imported_sources() -> set[Path]:
    """The plugins' files that this process has imported."""
    modules = list(sys.modules)
    return {
        source
        for plugin in active()
        for top in [{plugin.package.partition(".")[0], *(path.stem for path in plugin.folder.glob("*"))}]
        for module in modules
        if module.partition(".")[0] in top and (source := plugin.source_of(module))
    }


def is_trusted(target: str) -> bool:
    """Whether a saved file may name this class: the user has imported it already, or named a plugin that defines it."""
    module, _, name = target.rpartition(".")
    if isinstance(getattr(sys.modules.get(module), "__dict__", {}).get(name), type):
        return True
    sources = filter(None, (plugin.source_of(module) for plugin in active()))
    definition = re.compile(rf"^class {re.escape(name)}\b", re.MULTILINE)
    return any(definition.search(source.read_text("utf-8", "replace")) for source in sources)


def is_named_module(module: str) -> bool:
    """Whether a saved file may name this module: the user has imported it already, or named its plugin."""
    return any(plugin.source_of(module) for plugin in active()) or module in sys.modules


def class_at[Base](target: object, base: type[Base], key: str) -> type[Base]:
    """Import the class that the user names as `module.Class`. A fault inside the module keeps its traceback."""
    module, _, name = str(target).rpartition(".")
    refusal = f"{key}={target} does not name a subclass of {base.__module__}.{base.__name__}."
    if not all(part.isidentifier() for part in module.split(".")):
        raise UserError(f"{refusal} Write it as module.Class.")
    active()
    try:
        found = import_module(module)
    except ModuleNotFoundError as error:
        if not f"{module}.".startswith(f"{error.name}."):
            raise
        raise UserError(f"{refusal} There is no module {module}; for one of your own, {HOW_TO_NAME}.") from None
    chosen = getattr(found, name, None)
    if not (isinstance(chosen, type) and issubclass(chosen, base)):
        raise UserError(f"{refusal} The module {module} is {getattr(found, '__file__', None) or 'no file'}.")
    return chosen
