"""Exceptions that reach users as a message instead of a traceback."""

import re

from allot.secrets import redacted

# Control characters but for tab and new line, and those that reverse the direction of text.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Text from a file, made safe for a terminal: an escape sequence is shown, not obeyed."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


class UserError(Exception):
    """A mistake the user can fix. The message names the file, row, column or key, and what would be right."""

    def __init__(self, message: object = "") -> None:
        super().__init__(printable(redacted(str(message))))


class NotFiniteError(ArithmeticError):
    """A NaN or an infinity turned up in training. The argument names the field."""


class Interrupted(BaseException):
    """A signal stopped training, after it was saved. Like KeyboardInterrupt, it also ends a sweep."""

    def __init__(self, signal_number: int) -> None:
        self.exit_code = 128 + signal_number
