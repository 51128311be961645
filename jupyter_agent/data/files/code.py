"""Writing Python source. Whatever came from a file goes through `literal`, and so stays text."""

import textwrap
from collections.abc import Iterable, Mapping

from ...code.writing import INDENT, text_code

WIDTH = 88
_ITEMS_ON_OWN_LINES = 12
#: Placeholders for the file and the variable. `literal` never writes a NUL.
PATH, FRAME = "\0path", "\0df"


class Code(str):
    """An expression, to be written as it is."""


def literal(value: object, depth: int = 0) -> str:
    if isinstance(value, Code):
        return value
    if isinstance(value, str):
        return text_code(value)
    if isinstance(value, Mapping):
        items = [f"{literal(key)}: {literal(item, depth + 1)}" for key, item in value.items()]
        if len(items) > _ITEMS_ON_OWN_LINES:
            items = _packed(items, depth)
        return _bracketed("{", items, "}", depth)
    if isinstance(value, list):
        items = [literal(item, depth + 1) for item in value]
        if len(items) > _ITEMS_ON_OWN_LINES:
            items = _packed(items, depth)
        return _bracketed("[", items, "]", depth)
    return repr(value)


def pattern(regex: str) -> Code:
    raw = "\\" in regex and '"' not in regex and regex.isprintable() and regex[-1] != "\\"
    return Code(f'r"{regex}"' if raw else literal(regex))


def call(function: str, /, *arguments: object, **options: object) -> Code:
    items = [literal(argument, 1) for argument in arguments]
    items += [f"{name}={literal(value, 1)}" for name, value in options.items()]
    return Code(_bracketed(f"{function}(", items, ")", 0))


def checking(test: str) -> str:
    message = '"The layout has changed"'
    is_long = len(f"assert {test}".rpartition("\n")[2]) + len(message) > WIDTH
    return f"assert {test}, " + (f"(\n{INDENT}{message}\n)" if is_long else message)


def comments(sentences: Iterable[str]) -> list[str]:
    return [
        line
        for sentence in sentences
        for line in textwrap.wrap(
            printable(sentence),
            WIDTH,
            initial_indent="# ",
            subsequent_indent="#   ",
            break_long_words=False,
            break_on_hyphens=False,
        )
    ]


def printable(text: str) -> str:
    return "".join(char if char.isprintable() else " " for char in text)


def sql_text(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def _packed(items: list[str], depth: int) -> list[str]:
    """As many on a line as fit, or a wide table would get a cell of several screens."""
    room = WIDTH - len(INDENT) * (depth + 2)
    lines = items[:1]
    for item in items[1:]:
        if len(joined := f"{lines[-1]}, {item}") <= room and "\n" not in joined:
            lines[-1] = joined
        else:
            lines.append(item)
    return lines


def _bracketed(opening: str, items: list[str], closing: str, depth: int) -> str:
    line = f"{opening}{', '.join(items)}{closing}"
    # The margin is for what stands before it: a name and an equals sign.
    if len(line) <= WIDTH - 10 - len(INDENT) * depth and "\n" not in line:
        return line
    lines = [f"{INDENT * (depth + 1)}{item}," for item in items]
    return "\n".join([opening, *lines, INDENT * depth + closing])
