"""Mending the mistakes that small models make most, in the code that they write."""

import ast
import os
import re
from collections.abc import Collection, Mapping, Sequence
from itertools import count
from typing import Any

from ..data.describe import is_frame
from ..syntax import UNPARSABLE, called_name

_IMPORTS = {"pd": "pandas", "np": "numpy", "plt": "matplotlib.pyplot"}
_NUMBERS_ONLY = {"corr", "cov", "mean", "median", "std", "var"}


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
        _name_the_frame(tree, frames[0], variables)
    _respell_columns(tree, [label for frame in frames for label in variables[frame].columns])
    for frame in frames:
        _skip_text_columns(tree, frame)
        _work_on_a_copy(tree, frame, variables)
    _add_imports(tree, variables)
    _show_result(tree)
    # Unparsing loses comments and layout, so code that needs no repair is left as written.
    return code if ast.dump(tree) == original else ast.unparse(ast.fix_missing_locations(tree))


def without_failed_print(code: str, output: str) -> str | None:
    """The code less the line that failed, if that only added a remark to a printed result."""
    failed = re.search(r"Cell In ?\[\d+\](?::|, line )(\d+)", output)
    try:
        prints = [
            s for s in ast.parse(code).body if _called_name(getattr(s, "value", s)) == "print"
        ]
    except UNPARSABLE:
        return None
    for statement in prints[1:]:
        first, last = statement.lineno, statement.end_lineno or statement.lineno
        if failed and first <= int(failed[1]) <= last:
            lines = code.split("\n")
            return "\n".join(lines[: first - 1] + lines[last:])
    return None


def _name_the_frame(tree: ast.Module, frame: str, variables: Collection[str]) -> None:
    for node in _unbound_names(tree, variables):
        if node.id == "df":  # The name in the examples.
            node.id = frame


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
    rooted = {"df", *frames}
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


def _respell_columns(tree: ast.Module, labels: Collection[object]) -> None:
    """The model takes a column's capitals from the question."""
    spellings = {label.lower(): label for label in labels if isinstance(label, str)}
    for node in ast.walk(tree):
        keys: list[ast.expr] = []
        if isinstance(node, ast.Subscript):
            keys = [node.slice]
        elif isinstance(node, ast.Call) and _called_name(node) in ("groupby", "sort_values"):
            keys = node.args[:1]
        for part in (part for key in keys for part in getattr(key, "elts", [key])):
            if isinstance(part, ast.Constant) and part.value not in labels:
                part.value = spellings.get(str(part.value).lower(), part.value)


def _skip_text_columns(tree: ast.Module, frame: str) -> None:
    """Old pandas, which the model learnt from, did that by itself."""
    for node in ast.walk(tree):
        match node:
            case ast.Call(func=ast.Attribute(value=ast.Name(id=name), attr=method), args=[]):
                given = {keyword.arg for keyword in node.keywords}
                if name == frame and method in _NUMBERS_ONLY and "numeric_only" not in given:
                    node.keywords.append(ast.keyword("numeric_only", ast.Constant(True)))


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


def _show_result(tree: ast.Module) -> None:
    """Print the last value that was worked out, where the code prints nothing."""
    if not tree.body or any(_called_name(node) in ("print", "display") for node in ast.walk(tree)):
        return
    last = tree.body[-1]
    if isinstance(last, ast.Expr) and not any(
        word in ast.unparse(last) for word in ("plot", "plt.", "hist")
    ):
        return  # IPython shows it.
    for index, statement in reversed(list(enumerate(tree.body))):
        if isinstance(statement, ast.Assign) and isinstance(statement.targets[0], ast.Name):
            if any(word in ast.unparse(statement.value) for word in ("plot", "plt.")):
                continue
            tree.body.insert(index + 1, ast.parse(f"print({statement.targets[0].id})").body[0])
            return
