"""Mending the mistakes that small models make most, in the code that they write."""

import ast
import os
from collections.abc import Collection, Mapping, Sequence
from itertools import count
from typing import Any

from ..data.describe import is_frame
from ..syntax import UNPARSABLE, called_name

_IMPORTS = {"pd": "pandas", "np": "numpy", "plt": "matplotlib.pyplot"}


class InventedDataError(Exception):
    """The code would answer from data that the model made up."""


def repair(code: str, frames: Sequence[str], question: str, variables: Mapping[str, Any]) -> str:
    """`frames` are the user's tables, the likeliest first."""
    try:
        tree = ast.parse(code)
    except UNPARSABLE:
        return code
    original = ast.dump(tree)
    if frames:
        all_frames = [name for name, value in variables.items() if is_frame(value)]
        tree = _UseLoadedFrame(frames[0], all_frames).visit(tree)
        _refuse_invented_data(tree, question, all_frames)
    for frame in frames:
        _work_on_a_copy(tree, frame, variables)
    _add_imports(tree, variables)
    # Unparsing loses comments and layout, so code that needs no repair is left as written.
    return code if ast.dump(tree) == original else ast.unparse(ast.fix_missing_locations(tree))


def _add_imports(tree: ast.Module, variables: Collection[str]) -> None:
    for alias in sorted({node.id for node in _unbound_names(tree, variables)} & _IMPORTS.keys()):
        tree.body.insert(0, ast.Import([ast.alias(_IMPORTS[alias], alias)]))


def _unbound_names(tree: ast.Module, variables: Collection[str]) -> list[ast.Name]:
    """The uses of names whose first mention reads them, and which the kernel doesn't have."""
    bound, unbound = set(variables), []
    for statement in tree.body:
        nodes = list(ast.walk(statement))
        unbound += [
            n
            for n in nodes
            if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Load) and n.id not in bound
        ]
        bound |= {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
        bound |= {n.asname or n.name for n in nodes if isinstance(n, ast.alias)}
    return unbound


def _called_name(node: ast.AST) -> str:
    return called_name(node) if isinstance(node, ast.Call) else ""


def _reads_missing_file(node: ast.AST) -> bool:
    if not (isinstance(node, ast.Call) and _called_name(node).startswith("read_") and node.args):
        return False
    path = node.args[0].value if isinstance(node.args[0], ast.Constant) else None
    return (
        isinstance(path, str) and "://" not in path and not os.path.exists(os.path.expanduser(path))
    )


class _UseLoadedFrame(ast.NodeTransformer):
    def __init__(self, likeliest: str, frames: Collection[str]) -> None:
        self._likeliest, self._frames = likeliest, frames

    def visit_Assign(self, node: ast.Assign) -> ast.AST | None:
        if _reads_missing_file(node.value) and ast.unparse(node.targets[0]) in self._frames:
            return None
        return self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        return (
            ast.Name(self._likeliest, ast.Load())
            if _reads_missing_file(node)
            else self.generic_visit(node)
        )


def _refuse_invented_data(tree: ast.Module, question: str, frames: Collection[str]) -> None:
    """A table built from nothing of the user's, unless she gave its numbers herself."""
    rooted = set(frames)
    for statement in (node for node in ast.walk(tree) if isinstance(node, ast.Assign)):
        used = {node.id for node in ast.walk(statement.value) if isinstance(node, ast.Name)}
        targets = {n.id for t in statement.targets for n in ast.walk(t) if isinstance(n, ast.Name)}
        value = statement.value
        if used & rooted:
            rooted |= targets
        elif any(_called_name(node) in ("DataFrame", "load_dataset") for node in ast.walk(value)):
            numbers = [
                str(node.value)
                for node in ast.walk(tree)
                if isinstance(node, ast.Constant) and isinstance(node.value, int | float)
            ]
            if targets & set(frames) or not numbers or not all(n in question for n in numbers):
                raise InventedDataError


def _work_on_a_copy(tree: ast.Module, frame: str, variables: Mapping[str, Any]) -> None:
    """The model drops rows and recodes columns unasked, so it never gets to change hers."""
    if not any(_changes(node, frame, variables[frame].columns) for node in ast.walk(tree)):
        return
    names = (f"{frame}_copy{number if number > 1 else ''}" for number in count(1))
    copy = next(name for name in names if name not in variables)
    for node in ast.walk(tree):
        if isinstance(node, ast.Name) and node.id == frame:
            node.id = copy
    tree.body.insert(0, ast.parse(f"{copy} = {frame}.copy()").body[0])


def _changes(node: ast.AST, frame: str, columns: Collection[object]) -> bool:
    """Whether `node` replaces something of the frame. A new column replaces nothing."""
    match node:
        case ast.Subscript(value=ast.Name(), slice=ast.Constant(value=key)) if key not in columns:
            return False
        case ast.Call(keywords=keywords) if any(keyword.arg == "inplace" for keyword in keywords):
            return _root(node.func) == frame
    return isinstance(getattr(node, "ctx", None), ast.Store | ast.Del) and _root(node) == frame


def _root(node: ast.AST) -> str:
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return node.id if isinstance(node, ast.Name) else ""
