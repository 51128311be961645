"""The names that a cell's code reads and binds."""

import ast

from ..dataflow.cells import read_cells
from ..dataflow.state import Facts
from ..source import as_python


def globals_made_by(code: str) -> list[str]:
    return [name for name in _facts(code).names_bound if not name.startswith("_")]


def read_and_bound(code: str) -> tuple[set[str], set[str]]:
    """The names that `code` reads before it binds them, and those that it binds."""
    facts = _facts(code)
    return set(facts.names_read), set(facts.names_bound)


def _facts(code: str) -> Facts:
    return read_cells([{"cell_type": "code", "source": code}]).facts


def changed_in_place(code: str) -> set[str]:
    """The names whose parts `code` assigns or deletes, or on which it uses `inplace=`."""
    try:
        nodes = list(ast.walk(ast.parse(as_python(code))))
    except (SyntaxError, ValueError):
        return set()
    changed = set()
    for node in nodes:
        if isinstance(node, ast.Call) and any(word.arg == "inplace" for word in node.keywords):
            node = node.func
        elif not isinstance(node, ast.Attribute | ast.Subscript) or isinstance(node.ctx, ast.Load):
            continue
        while isinstance(node, ast.Attribute | ast.Subscript):
            node = node.value
        if isinstance(node, ast.Name):
            changed.add(node.id)
    return changed
