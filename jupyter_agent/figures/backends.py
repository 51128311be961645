"""Models choose matplotlib's backend for files out of habit. In a cell, that hides every figure."""

import ast
import re

from ..syntax import UNPARSABLE, split_at

FILE_BACKENDS = ("agg", "cairo", "pdf", "pgf", "ps", "svg", "template")

_CHOICE = re.compile(
    rf"(?i)((matplotlib|mpl)\.use|[\w.]+\.switch_backend)\('({'|'.join(FILE_BACKENDS)})'.*\)"
)


def without_backend_choice(code: str) -> str:
    """The step's cell must not have it either, or Run All would hide the figures below."""
    if ".use(" not in code and "switch_backend" not in code:
        return code
    try:
        statements = ast.parse(code).body
    except UNPARSABLE:
        return code
    for statement in reversed(statements):
        if _CHOICE.fullmatch(ast.unparse(statement)):
            before, _, after = split_at(code, statement)
            if before.rstrip(" ").endswith(";"):
                code = before.rstrip("; ") + after
            else:
                code = before + re.sub(r"\A *(; *|(#.*)?\n?)", "", after)
    return code.strip("\n") or "pass"
