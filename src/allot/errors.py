"""Exceptions that reach users as a message instead of a traceback."""


class UserError(Exception):
    """A mistake the user can fix. The message names the file, row, column or key, and what would be right."""


class NotFiniteError(ArithmeticError):
    """A NaN or an infinity turned up in training. The argument names the field."""


class Interrupted(BaseException):
    """A signal stopped training, after it was saved. Like KeyboardInterrupt, it also ends a sweep."""

    def __init__(self, signal_number: int) -> None:
        self.exit_code = 128 + signal_number
