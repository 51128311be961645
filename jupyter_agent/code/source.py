"""Reading a cell's source: its magics as plain Python, and the parts of its syntax tree."""

import ast
import re
from collections.abc import Iterator
from typing import TypeVar

Node = TypeVar("Node", bound=ast.AST)

#: What the parser raises for bad code, a NUL, or nesting that is too deep.
UNPARSABLE = (SyntaxError, ValueError, RecursionError, MemoryError)

_TIMER_OPTIONS = re.compile(r"\s*((-[oqtc]*[nrplsfTD]\s*[\w./-]+|-[oqtcr]+|--[\w-]+)(\s+|$))*")
# IPython takes these for magics in a cell of one line. A name after a name is no Python.
_WITHOUT_PERCENT = re.compile(
    r"\s*(pip|conda|mamba|uv|cd|ls|cat|mkdir|run)[ \t]+(?!(and|or|in|is|not|if)\b)\w.*\s*"
)


def find_all(tree: ast.AST | None, *kinds: type[Node]) -> Iterator[Node]:
    """The nodes of these kinds, at any depth. A cell that can't be parsed has none."""
    return (node for node in (ast.walk(tree) if tree else ()) if isinstance(node, kinds))


def names_in(tree: ast.AST | None) -> set[str]:
    return {node.id for node in find_all(tree, ast.Name)}


def constants_in(tree: ast.AST | None) -> list[object]:
    return [node.value for node in find_all(tree, ast.Constant)]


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


def as_python(code: str) -> str:
    """Magics and `!` lines become calls on `get_ipython()`."""
    from IPython.core.inputtransformer2 import TransformerManager

    if _WITHOUT_PERCENT.fullmatch(code):
        code = f"%{code.strip()}"
    python: str = TransformerManager().transform_cell(code)
    return python


def parse_cell(code: str) -> ast.Module | None:
    """None for a cell that can't run."""
    for convert in (str, as_python):  # Most cells are Python already, and that is much faster.
        try:
            return ast.parse(convert(code))
        except UNPARSABLE:
            continue
    return None


def timed_code(line: str) -> str:
    """The line of `%time`, `%timeit` or a profiler's magic, without its options."""
    return _TIMER_OPTIONS.sub("", line, count=1).strip()
