"""The `allot` command: picks the subcommand, lets Hydra compose its config, and turns mistakes into one message."""

import os
import re
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Any

from allot.errors import Interrupted, UserError
from allot.settings import CONF, nearest

COMMANDS = {
    "train": "train a policy and compare it with the rules:   allot train agent=dqn",
    "evaluate": "compare a saved policy with the rules:          allot evaluate policy=RUN [env.data=FILE] out=DIR",
    "solve": "write a policy's plan for a file:               allot solve policy=RUN input=FILE out=plan.csv",
    "sync": "send a run to MLflow that did not get there:    allot sync run=RUN",
}
USAGE = "usage: allot COMMAND [-m] KEY=VALUE...\n\n" + "".join(
    f"  {name:<9} {text}\n" for name, text in COMMANDS.items()
)
CHECKED_GROUPS = ("env.", "agent.", "network.", "curriculum.")
PATH_KEYS = ("env.data", "policy", "input", "out", "log", "run", "run_dir", "resume", "start_from")


def main(arguments: Sequence[str] | None = None) -> None:
    command, *overrides = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    if command in ("-h", "--help"):
        print(USAGE)
        return
    try:
        run(command, overrides)
    except UserError as error:
        sys.exit(f"allot: {error}")
    except Interrupted as interruption:
        sys.exit(interruption.exit_code)
    except KeyboardInterrupt:
        sys.exit(130)


def run(command: str, overrides: Sequence[str]) -> None:
    if command not in COMMANDS:
        raise UserError(f"There is no command {command!r}.{nearest(command, COMMANDS)}\n{USAGE}")
    import hydra
    from hydra.core.hydra_config import HydraConfig
    from hydra.errors import HydraException
    from omegaconf import DictConfig, OmegaConf
    from omegaconf.errors import OmegaConfBaseException

    def task(config: DictConfig) -> Any:
        """A mistake waits until Hydra has returned, so that it prints nothing of its own and a sweep goes on."""
        try:
            values = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
            return import_module(f"allot.cli.{command}").main(values)
        except (UserError, OmegaConfBaseException) as error:
            job = f"job {HydraConfig.get().job.num}: " if sweeping else ""
            mistakes.append(job + (str(error) if isinstance(error, UserError) else _explain(error, command)))

    register_resolvers()
    mistakes: list[str] = []
    sweeping = bool({"-m", "--multirun"} & set(overrides))
    os.environ["HYDRA_FULL_ERROR"] = "1"  # errors then reach this function instead of Hydra's printer
    # Idle torch threads spin for long by default, and two runs on the same cores then all but stop each other.
    os.environ.setdefault("GOMP_SPINCOUNT", "10000")
    program, sys.argv = sys.argv, [f"allot {command}", *(_for_hydra(override, sweeping) for override in overrides)]
    try:
        hydra.main(str(CONF), command, version_base="1.3")(task)()
    except (HydraException, OmegaConfBaseException) as error:
        raise UserError(_explain(error, command)) from None
    finally:
        sys.argv = program
    if mistakes:
        raise UserError("\n".join(mistakes))


def register_resolvers() -> None:
    """`${pick:KEY,{a:1,b:2}}` lets a preset follow another setting. A wrong KEY is left for that setting to refuse."""
    from omegaconf import OmegaConf

    OmegaConf.register_new_resolver(
        "pick", lambda key, by_key: by_key.get(key, next(iter(by_key.values()))), replace=True
    )


def _for_hydra(override: str, sweeping: bool) -> str:
    key, equals, value = override.partition("=")
    if value == "null" and key and (CONF / key).is_dir():
        raise UserError(f"{key}=null chooses nothing. Leave it out for the default.")
    is_plain_path = key in PATH_KEYS and value not in ("null", "") and value[0] not in "'\"" and "${" not in value
    if is_plain_path and not (sweeping and "," in value):
        value = "'" + value.replace("'", "\\'") + "'"  # Hydra's grammar gives brackets and commas a meaning
    # These groups check their own keys, with better messages than Hydra's, and some take keys of the user's choice.
    return ("++" if key.startswith(CHECKED_GROUPS) else "") + key + equals + value


def _explain(error: Exception, command: str) -> str:
    import yaml
    from hydra.errors import MissingConfigException, OverrideParseException
    from omegaconf import MissingMandatoryValue

    if isinstance(error, MissingMandatoryValue):
        return f"{error.full_key}= is needed, as in: {COMMANDS[command].split(':', 1)[1].strip()}"
    if isinstance(error, MissingConfigException) and error.options and error.missing_cfg_file:
        group, _, option = error.missing_cfg_file.rpartition("/")
        return f"{group}={option} is not one of {', '.join(error.options)}.{nearest(option, error.options)}"
    if isinstance(error, OverrideParseException):
        return f"Could not read {error.override.lstrip('+')!r}. Write KEY=VALUE, with special characters in quotes."
    if ambiguous := re.search(r"Ambiguous value for argument '\+*(.+)'", str(error)):
        return f"{ambiguous[1]} has several values. Add -m to run each, or write a list as [a,b]."
    if unknown := re.search(r"Could not override '([^']+)'", str(error)):
        known = [*yaml.safe_load((CONF / f"{command}.yaml").read_text()), *(group.name for group in CONF.iterdir())]
        return f"{unknown[1]} is not a setting of `allot {command}`.{nearest(unknown[1], set(known) - {unknown[1]})}"
    return str(error).strip().splitlines()[0]
