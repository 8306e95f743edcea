"""A user's text, such as a partition's name, in a form that stays text in each kind of file."""

import shlex


def lua_string(text: str) -> str:
    return '"' + "".join(_lua_character(byte) for byte in text.encode(errors="replace")) + '"'


def _lua_character(byte: int) -> str:
    character = chr(byte)
    is_plain = character.isascii() and (character.isalnum() or character in "_-.")
    return character if is_plain else f"\\{byte:03}"


def code_span(text: str) -> str:
    """In Markdown, also in a table's cell."""
    return "`" + _on_one_line(text).replace("`", "'").replace("|", "\\|") + "`"


def shell_word(text: str) -> str:
    return shlex.quote(_on_one_line(text))


def _on_one_line(text: str) -> str:
    return "".join(character if character.isprintable() else "?" for character in text)
