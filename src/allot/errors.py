"""The one exception that reaches users as a message instead of a traceback."""


class UserError(Exception):
    """A mistake the user can fix. The message names the file, row, column or key, and what would be right."""
