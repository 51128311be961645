"""The code that only a chart's cell has: chains of pandas steps, and its imports."""

import io
import re
import tokenize
from collections.abc import Mapping, Sequence
from typing import Any

from ...code.writing import LINE_CHARACTERS, call, indented, is_name, literal

_MEMBERS = re.compile(
    r"[A-Z]\w*|layer|condition|value|expr|poly(fit|val)|random|concat|to_(datetime|timedelta|numeric)"
)


def assign(columns: Mapping[str, str]) -> str:
    """The step of a chain that sets these columns to these expressions of the frame `d`."""
    items = [
        f"{name}=lambda d: {code}"
        if name.isascii() and is_name(name)
        else f"**{{{literal(name)}: lambda d: {code}}}"
        for name, code in columns.items()
    ]
    return call(".assign", *items)


def if_else(value: str, condition: str, otherwise: str, *, bare: bool = True) -> str:
    """It is in brackets unless it may be `bare`, and is short enough for one line."""
    parts = [value, f"if {condition}", f"else {otherwise}"]
    line = " ".join(parts)
    if len(line) <= LINE_CHARACTERS - 20 and "\n" not in line:
        return line if bare else f"({line})"
    return "\n".join(["(", *map(indented, parts), ")"])


def chain(name: str, start: str, steps: Sequence[str]) -> str:
    line = f"{name} = {start}{''.join(steps)}"
    if not steps or (len(line) <= LINE_CHARACTERS and "\n" not in line):
        return line
    return "\n".join([f"{name} = (", *map(indented, [start, *steps]), ")"])


def with_imports(code: str, variables: Mapping[str, Any]) -> str:
    """Import what `code` uses, by its full name where `alt` or `pd` is the user's own variable."""
    imports = ["import zlib"] if "zlib.crc32(" in code else []
    for alias, module in (("alt", "altair"), ("np", "numpy"), ("pd", "pandas")):
        uses = _uses_of(alias, code)
        if uses and alias in variables and getattr(variables[alias], "__name__", "") != module:
            lines = code.split("\n")
            for row, column in reversed(uses):
                line = lines[row - 1]
                lines[row - 1] = line[:column] + module + line[column + len(alias) :]
            code = "\n".join(lines)
            imports.append(f"import {module}")
        elif uses:
            imports.append(f"import {module} as {alias}")
    return "\n".join([*imports, "", code]).lstrip("\n")


def _uses_of(module: str, code: str) -> list[tuple[int, int]]:
    tokens = list(tokenize.generate_tokens(io.StringIO(code).readline))
    return [
        name.start
        for name, dot, member in zip(tokens, tokens[1:], tokens[2:], strict=False)
        # The member tells the module from a frame that has its name.
        if (name.string, dot.string) == (module, ".") and _MEMBERS.fullmatch(member.string)
    ]
