"""Python's syntax tree, for the layers that may not import IPython. `source.py` reads magics."""

import ast

#: What the parser raises for bad code, a NUL, or nesting that is too deep.
UNPARSABLE = (SyntaxError, ValueError, RecursionError, MemoryError)


def called_name(call: ast.Call) -> str:
    """The last part of what is called, or "" if that has no name."""
    return str(getattr(call.func, "attr", None) or getattr(call.func, "id", ""))


def split_at(code: str, node: ast.stmt) -> tuple[str, str, str]:
    """What stands before the node, the node's own code, and what follows it."""
    lines = code.encode("utf-8", "replace").splitlines(keepends=True)  # Columns count bytes.
    start = sum(map(len, lines[: node.lineno - 1])) + node.col_offset
    end = sum(map(len, lines[: (node.end_lineno or 1) - 1])) + (node.end_col_offset or 0)
    whole = b"".join(lines)
    return whole[:start].decode(), whole[start:end].decode(), whole[end:].decode()
