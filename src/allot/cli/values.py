"""From a config with references in it to plain values. It needs no Hydra, so that `allot.solve` imports none."""

import re
from typing import Any

from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from allot.errors import UserError
from allot.secrets import SECRETS_KEY, hidden, variables_in

# Their values are a file's name, or text that is matched against a file. They are never read as anything else.
PATH_KEYS = (
    "env.data",
    "env.slurm_conf",
    "policy",
    "input",
    "out",
    "log",
    "run",
    "runs",
    "run_dir",
    "resume",
    "start_from",
)
TEXT_KEYS = re.compile(r"env\.(where(\..+)?|(columns|grid)\..+|time_format|time_zone|separator)|tracking\.experiment")


def plain_values(config: DictConfig) -> dict[str, Any]:
    """Values under `env.kwargs` that come from the environment become `Secret`s."""
    values: Any = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
    written: Any = OmegaConf.to_container(config, resolve=False)
    if isinstance(env := values.get("env"), dict):
        env.pop("_target_", None)  # a run keeps only its problem's name
        if SECRETS_KEY in env:
            env[SECRETS_KEY] = hidden(env[SECRETS_KEY], written["env"][SECRETS_KEY], variables_in(written))
    return values


def literal(text: str) -> str:
    """Text in which OmegaConf finds no reference."""
    return re.sub(r"(\\*)\$\{", lambda found: 2 * found[1] + r"\${", text)


def is_literal(key: str) -> bool:
    return key in PATH_KEYS or (key.startswith("env.") and bool(TEXT_KEYS.fullmatch(key)))


def with_secrets(kwargs: Any) -> Any:
    """`env.kwargs` from Python, with its references to environment variables resolved as on the command line."""
    if not variables_in(kwargs):
        return kwargs
    try:
        return plain_values(OmegaConf.create({"env": {SECRETS_KEY: kwargs}}))["env"][SECRETS_KEY]
    except OmegaConfBaseException as error:
        raise UserError(str(error).splitlines()[0]) from None
