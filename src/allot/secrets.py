"""Values that are used, but never stored or shown: those from the environment, and passwords in addresses."""

import os
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stderr
from typing import Any, TextIO
from urllib.parse import unquote

SECRETS_KEY = "kwargs"  # under `env`; its values may be secrets
MASK = "***"
SHORTEST_RECOGNISED = 4  # a shorter value is masked only between quotation marks, or every digit 1 might go
_VARIABLE = re.compile(r"\$\{\s*oc\.env\s*:\s*['\"]?(\w+)")
_PASSWORD = re.compile(  # it ends before an escape code, which turns off the colour of a traceback
    r"(://[^/:@\s]*:)(\S+)(?=@)|([?&;](?:password|passwd|pwd|token)=)([^&;\s'\"\x1b]+)", re.IGNORECASE
)
_values: set[str] = set()


class Secret(str):
    """As text it is the reference that was typed, such as `${oc.env:KEY}`, so it is safe wherever it is written."""

    value: Any

    @classmethod
    def of(cls, reference: str, value: Any) -> Secret:
        secret = cls(reference)
        secret.value = value
        return secret


def variables_in(text: object) -> list[str]:
    """The environment variables that the text refers to."""
    return _VARIABLE.findall(str(text))


def hidden(resolved: Any, written: Any, variables: list[str]) -> Any:
    """`resolved`, with a `Secret` for each value that came from one of the variables. `written` is its source."""
    if isinstance(resolved, dict):
        return {
            key: hidden(value, written[key] if isinstance(written, dict) else written, variables)
            for key, value in resolved.items()
        }
    if variables_in(written):
        return Secret.of(str(written), resolved)
    if "${" in str(written):  # by way of another setting
        for name in variables:
            if os.environ.get(name) and os.environ[name] in str(resolved):
                return Secret.of(f"${{oc.env:{name}}}", resolved)
    return resolved


def keep_secret(typed: Mapping[str, Any], like: Mapping[str, Any]) -> dict[str, Any]:
    """What was a secret in stored settings stays one, also when the user now types the value itself."""
    kept = dict(typed)
    for key, value in typed.items():
        if isinstance(value, Mapping) and isinstance(like.get(key), Mapping):
            kept[key] = keep_secret(value, like[key])
        elif isinstance(like.get(key), str) and variables_in(like[key]) and not isinstance(value, Secret):
            kept[key] = Secret.of(like[key], value)
    return kept


def revealed(settings: Any) -> Any:
    """The settings with their real values, which `redacted` knows from now on."""
    if isinstance(settings, Mapping):
        return {key: revealed(value) for key, value in settings.items()}
    if not isinstance(settings, Secret):
        return settings
    _values.update([str(settings.value), *(os.environ.get(name, "") for name in variables_in(settings))])
    return settings.value


def redacted(text: str) -> str:
    uri = os.environ.get("MLFLOW_TRACKING_URI", "")
    passwords = [found[2] or found[4] for found in _PASSWORD.finditer(uri if "://" in uri else f"://{uri}")]
    values = {*_values, *passwords, *map(unquote, passwords), os.environ.get("MLFLOW_TRACKING_PASSWORD", "")}
    spellings = {spelling for value in values if value for spelling in (value, repr(value)[1:-1])}
    for value in sorted(spellings, key=len, reverse=True):
        if len(value) >= SHORTEST_RECOGNISED:
            text = text.replace(value, MASK)
        else:
            text = text.replace(f"'{value}'", f"'{MASK}'")
    return _PASSWORD.sub(lambda found: (found[1] or found[3]) + MASK, text)


class Redacting:
    """A stream for errors. Tracebacks and other libraries' warnings pass through it too."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        return self._stream.write(redacted(text))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


@contextmanager
def secrets_masked() -> Iterator[None]:
    """Warnings and exceptions from an environment may name its key. A notebook or a cluster's log would keep them."""
    try:
        with redirect_stderr(Redacting(sys.stderr)):
            yield
    except Exception as error:
        cause: BaseException | None = error
        masked = set()  # `raise error from error` makes the chain a loop
        while cause is not None and id(cause) not in masked:
            masked.add(id(cause))
            cause.args = tuple(redacted(each) if isinstance(each, str) else each for each in cause.args)
            cause = cause.__cause__ or cause.__context__
        raise
