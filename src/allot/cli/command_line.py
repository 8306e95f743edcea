"""Having Hydra compose a command's config, with its faults put into plain words."""

import os
import re
import sys
from argparse import Namespace
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import hydra
from hydra._internal.utils import get_args_parser
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf import DictConfig, MissingMandatoryValue, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from allot import plugins
from allot.cli.help import COMMANDS, nearest_key
from allot.cli.values import TEXT_KEYS, is_literal, literal, plain_values
from allot.errors import UserError
from allot.settings import CONF, nearest

# These groups check their own keys, with better messages than Hydra's, and some take keys of the user's choice.
CHECKED_GROUPS = ("env.", "agent.", "network.", "curriculum.")
SWEEP_FLAGS = {"-m", "--multirun"}
_WORD_IN_BRACKETS = re.compile(
    r"""('[^']*'|"[^"]*")|([^\s{}\[\],:'"](?:[^{}\[\],:'"]*[^\s{}\[\],:'"])?)(?=\s*[,\]}])"""
)


class Composed(NamedTuple):
    values: dict[str, Any]
    overrides: list[str]  # what was typed, with no reference resolved
    hydra: Any  # Hydra's own settings, and its account of what was chosen

    @classmethod
    def of(cls, config: DictConfig, hydra_config: Any) -> Self:
        typed: Any = OmegaConf.to_container(hydra_config.overrides.task, resolve=False)
        return cls(plain_values(config), [override.removeprefix("++") for override in typed], hydra_config)

    @property
    def choices(self) -> dict[str, str | None]:
        chosen = {group: name for group, name in self.hydra.runtime.choices.items() if "/" not in group}
        return chosen | {"experiment": None} if chosen.get("experiment") == "none" else chosen  # as runs store it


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
        if "env" not in COMMANDS[command].groups:  # there `env` holds only changes, so its name is one of them
            overrides = [re.sub(r"^env=(?=\w)", "env.name=", word) for word in overrides]
        return cls(command, tuple(_for_hydra(word, sweeping) for word in overrides), tuple(flags))

    def replaced(self, overrides: Iterable[str]) -> Self:
        return replace(self, overrides=tuple(overrides))

    def extended(self, overrides: Iterable[str]) -> Self:
        return self.replaced([*self.overrides, *overrides])

    def run(self, task: Callable[[DictConfig], object]) -> None:
        """Have Hydra call `task` with the config, or with each config of a sweep."""
        register_resolvers()
        os.environ["HYDRA_FULL_ERROR"] = "1"  # errors then reach this function instead of Hydra's printer
        program, sys.argv = sys.argv, [f"allot {self.command}", _search_path(), *self.overrides, *self.flags]
        try:
            with explained(self.command):
                hydra.main(str(CONF), self.command)(task)()
        finally:
            sys.argv = program

    def compose(self, values: Mapping[str, Any] | None = None) -> Composed:
        """`values` are Python's own, by dotted key. They are laid over what the overrides give."""
        register_resolvers()
        search_path, state = _search_path(self.options.config_dir), GlobalHydra.instance()
        callers, state.hydra = state.hydra, None  # the caller may be a Hydra program too
        try:
            with explained(self.command), hydra.initialize_config_dir(str(CONF)):
                config = hydra.compose(self.command, [search_path, *self.overrides], return_hydra_config=True)
                own = OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])
                for key, value in (values or {}).items():
                    self._set(own, key, value)
                composed = Composed.of(own, config.hydra)
                composed.overrides.extend(f"{key}={value}" for key, value in (values or {}).items())
                return composed
        finally:
            GlobalHydra.instance().hydra = callers

    def _set(self, config: DictConfig, key: str, value: Any) -> None:
        _refuse_reserved(key)
        if not key.startswith(CHECKED_GROUPS) and OmegaConf.select(config, key, default=self) is self:
            raise UserError(_unknown_key(key, self.command))
        OmegaConf.update(
            config, key, literal(value) if isinstance(value, str) and is_literal(key) else value, force_add=True
        )

    @property
    def options(self) -> Namespace:
        return get_args_parser().parse_args(self.flags)


def composed_from_python(command: str, keys: Mapping[str, Any]) -> Composed:
    """Hydra gets the choice of each group. Every other value is set as it is."""
    groups = {key: name for key, name in keys.items() if plugins.options(key)}
    choices = (f"{group}={'null' if name is None else name}" for group, name in groups.items())
    line = CommandLine(command, tuple(_for_hydra(choice, sweeping=False) for choice in choices))
    return line.compose({key: value for key, value in keys.items() if key not in groups})


@contextmanager
def explained(command: str) -> Iterator[None]:
    try:
        yield
    except (HydraException, OmegaConfBaseException) as error:
        raise UserError(explain(error, command)) from None


def register_resolvers() -> None:
    """`${pick:KEY,{a:1,b:2}}` lets a preset follow another setting. A wrong KEY is left for that setting to refuse."""
    OmegaConf.register_resolver("pick", lambda key, by_key: by_key.get(key, next(iter(by_key.values()))), replace=True)


def quoted(text: str) -> str:
    """Text in Hydra's grammar, which gives brackets, commas, digits and `${` a meaning."""
    return QuotedString(literal(text), Quote.single).with_quotes()


def _search_path(config_dir: str | None = None) -> str:
    folders = [*(plugin.folder for plugin in plugins.active()), *([Path(config_dir).resolve()] if config_dir else ())]
    return f"hydra.searchpath=[{','.join(quoted(f'file://{folder}') for folder in folders)}]"


def _for_hydra(override: str, sweeping: bool) -> str:
    key, equals, value = override.partition("=")
    bare_key = key.lstrip("+")
    if value == "null" and key and (CONF / key).is_dir():
        raise UserError(f"{key}=null chooses nothing. Leave it out for the default.")
    _refuse_reserved(bare_key)
    if is_literal(bare_key) or (TEXT_KEYS.fullmatch(bare_key) and "${" not in value):
        value = _as_text(bare_key, value, sweeping)
    return ("++" if key.startswith(CHECKED_GROUPS) else "") + key + equals + value


def _as_text(key: str, value: str, sweeping: bool) -> str:
    """So that 2024_1 stays text, and a name may hold spaces and brackets."""
    keywords = ("null", "false", "true") if key.startswith("env.columns.") else ("null",)
    is_function = sweeping and re.fullmatch(r"(choice|sort|shuffle)\(.*\)", value)
    if not value or value in keywords or is_function:
        return value
    if value[0] in "'\"" and value[-1] == value[0] and len(value) > 1:
        return literal(value)
    if value[0] in "[{" and (key == "runs" or key.startswith("env.where")):
        return _WORD_IN_BRACKETS.sub(lambda found: literal(found[1]) if found[1] else quoted(found[2]), value)
    if sweeping and key != "runs" and "," in value:
        return ",".join(_as_text(key, part, sweeping) for part in value.split(","))
    return quoted(value)


def _refuse_reserved(key: str) -> None:
    if key == "env._target_":
        raise UserError("A problem's class is named in its plugin's env/NAME.yaml. Choose it with env=NAME.")
    if key == "hydra.sweeper.params":
        raise UserError(f"Leave out {key}, and give each key to search on its own, as in 'agent.batch=choice(64,128)'.")


def _unknown_key(key: str, command: str) -> str:
    return f"{key} is not a setting of `allot {command}`.{nearest_key(key, command)}"


def explain(error: Exception, command: str) -> str:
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
        return _unknown_key(unknown[1], command)
    if unset := re.search(r"Environment variable '(\w+)' not found", str(error)):
        return f"{getattr(error, 'full_key', None) or 'A setting'} needs the environment variable {unset[1]}. Set it."
    return str(error).strip().splitlines()[0]
