"""Having Hydra compose a command's config, from a command line or from Python, with its faults put into plain words."""

import os
import re
import sys
from argparse import Namespace
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import hydra
import numpy as np
from hydra._internal.utils import get_args_parser
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf import DictConfig, MissingMandatoryValue, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from allot import plugins
from allot.cli.help import COMMANDS, nearest_key
from allot.errors import UserError
from allot.settings import CONF, nearest

CHECKED_GROUPS = ("env.", "agent.", "network.", "curriculum.")
PATH_KEYS = ("env.data", "policy", "input", "out", "log", "run", "run_dir", "resume", "start_from")
SWEEP_FLAGS = {"-m", "--multirun"}
SWEEP_KEYS = ("hydra/launcher", "hydra/sweeper", "hydra.launcher", "hydra.sweeper", "hydra.mode")
RESERVED_WORDS = ("null", "true", "false", "inf", "nan")


@dataclass(frozen=True)
class CommandLine:
    command: str
    overrides: tuple[str, ...]  # in Hydra's grammar
    flags: tuple[str, ...] = ()

    @classmethod
    def parse(cls, command: str, arguments: Sequence[str]) -> Self:
        """Hydra's parser wants the overrides in one piece, so the flags are set apart."""
        sweeping = bool(SWEEP_FLAGS & set(arguments))
        overrides = [word for word in arguments if word[:1] == "~" or ("=" in word and word[0] != "-")]
        flags = [word for word in arguments if word not in overrides]
        return cls(command, tuple(_for_hydra(word, sweeping) for word in overrides), tuple(flags))

    def replaced(self, overrides: Iterable[str]) -> Self:
        return replace(self, overrides=tuple(overrides))

    def extended(self, overrides: Iterable[str]) -> Self:
        return self.replaced([*self.overrides, *overrides])

    def with_path(self, key: str, path: Path) -> Self:
        return self.extended([f"{key}={_as_typed(str(path))}"])

    def run(self, task: Callable[[DictConfig], object]) -> None:
        """Have Hydra call `task` with the config, or with each config of a sweep."""
        register_resolvers()
        os.environ["HYDRA_FULL_ERROR"] = "1"  # errors then reach this function instead of Hydra's printer
        program, sys.argv = sys.argv, [f"allot {self.command}", _search_path(), *self.overrides, *self.flags]
        try:
            with explained(self.command):
                hydra.main(str(CONF), self.command, version_base="1.3")(task)()
        finally:
            sys.argv = program

    def compose(self) -> tuple[dict[str, Any], Any]:
        """The config, and Hydra's own account of it."""
        register_resolvers()
        search_path, state = _search_path(self.options.config_dir), GlobalHydra.instance()
        callers, state.hydra = state.hydra, None  # the caller may be a Hydra program too
        try:
            with explained(self.command), hydra.initialize_config_dir(str(CONF), version_base="1.3"):
                config = hydra.compose(self.command, [search_path, *self.overrides], return_hydra_config=True)
                own = OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])
                return plain_values(own), config.hydra
        finally:
            GlobalHydra.instance().hydra = callers

    @property
    def options(self) -> Namespace:
        return get_args_parser().parse_args(self.flags)


def launch(command: str, arguments: Sequence[str], job: Callable[[Any], object]) -> None:
    """Call `job` with the config of a command line, or with each of several in turn. `train -m` is a sweep."""

    def task(config: DictConfig) -> None:
        """A mistake waits until Hydra has returned, so that it prints nothing of its own and the other jobs go on."""
        try:
            job(plain_values(config))
        except (UserError, OmegaConfBaseException) as error:
            number = f"job {HydraConfig.get().job.num}: " if several else ""
            mistakes.append(number + (str(error) if isinstance(error, UserError) else _explain(error, command)))

    line, mistakes = CommandLine.parse(command, arguments), list[str]()
    several, only_shown = line.options.multirun, line.options.cfg or line.options.info
    if several and only_shown:
        raise UserError("--cfg and --info show one job. Leave out -m, and give each key one value.")
    if several and command == "train" and not any(word.startswith("resume=") for word in arguments):
        from allot.cli.sweep import sweep

        return sweep(line)
    if not only_shown and (key := next((word for word in arguments if word.lstrip("+").startswith(SWEEP_KEYS)), None)):
        raise UserError(f"{key} applies only to a sweep of new runs: allot train -m KEY=A,B")
    line.run(task)
    if mistakes:
        raise UserError("\n".join(mistakes))


def composed(command: str, keys: Mapping[str, Any]) -> tuple[dict[str, Any], Any]:
    """The config for dotted keys with Python values, and Hydra's own account of it."""
    overrides = (_for_hydra(f"{key}={_as_typed(value)}", sweeping=False) for key, value in keys.items())
    return CommandLine(command, tuple(overrides)).compose()


@contextmanager
def explained(command: str) -> Iterator[None]:
    try:
        yield
    except (HydraException, OmegaConfBaseException) as error:
        raise UserError(_explain(error, command)) from None


def register_resolvers() -> None:
    """`${pick:KEY,{a:1,b:2}}` lets a preset follow another setting. A wrong KEY is left for that setting to refuse."""
    OmegaConf.register_new_resolver(
        "pick", lambda key, by_key: by_key.get(key, next(iter(by_key.values()))), replace=True
    )


def plain_values(config: DictConfig) -> Any:
    return OmegaConf.to_container(config, resolve=True, throw_on_missing=True)


def _search_path(config_dir: str | None = None) -> str:
    folders = [*(plugin.folder for plugin in plugins.active()), *([Path(config_dir).resolve()] if config_dir else ())]
    return f"hydra.searchpath={_as_typed([f'file://{folder}' for folder in folders])}"


def _as_typed(value: Any) -> str:
    """A Python value in Hydra's grammar."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return f"[{','.join(map(_as_typed, value))}]"
    if isinstance(value, str):
        is_word = re.fullmatch(r"[a-zA-Z_]\w*", value, re.ASCII) and value.lower() not in RESERVED_WORDS
        return value if is_word else QuotedString(value, Quote.single).with_quotes()
    return "null" if value is None else str(value)


def _for_hydra(override: str, sweeping: bool) -> str:
    key, equals, value = override.partition("=")
    if value == "null" and key and (CONF / key).is_dir():
        raise UserError(f"{key}=null chooses nothing. Leave it out for the default.")
    if key.lstrip("+") == "env._target_":
        raise UserError("A problem's class is named in its plugin's env/NAME.yaml. Choose it with env=NAME.")
    is_plain_path = key in PATH_KEYS and value not in ("null", "") and value[0] not in "'\"" and "${" not in value
    if (is_plain_path and not (sweeping and "," in value)) or (key == "runs" and value[:1] not in ("[", "'", '"')):
        value = QuotedString(value, Quote.single).with_quotes()  # Hydra's grammar gives brackets and commas a meaning
    # These groups check their own keys, with better messages than Hydra's, and some take keys of the user's choice.
    return ("++" if key.startswith(CHECKED_GROUPS) else "") + key + equals + value


def _explain(error: Exception, command: str) -> str:
    if isinstance(error, MissingMandatoryValue):
        return f"{error.full_key}= is needed, as in: allot {command} {COMMANDS[command].examples[0]}"
    if isinstance(error, MissingConfigException) and error.options and error.missing_cfg_file:
        group, _, option = error.missing_cfg_file.rpartition("/")
        hint = nearest(option, error.options) or f" If it comes from a plugin, {plugins.HOW_TO_NAME}."
        return f"{group}={option} is not one of {', '.join(error.options)}.{hint}"
    if isinstance(error, OverrideParseException):
        return f"Could not read {error.override.lstrip('+')!r}. Write KEY=VALUE, with special characters in quotes."
    if ambiguous := re.search(r"Ambiguous value for argument '\+*(.+)'", str(error)):
        return f"{ambiguous[1]} has several values. Add -m to run each, or write a list as [a,b]."
    if unknown := re.search(r"Could not override '([^']+)'", str(error)):
        return f"{unknown[1]} is not a setting of `allot {command}`.{nearest_key(unknown[1], command)}"
    return str(error).strip().splitlines()[0]
