"""Fixing the mistakes that small models make most, in the code that they write."""

import ast
import re
from collections.abc import Collection, Mapping
from itertools import count
from typing import Any, NamedTuple

from ..data.describe import is_frame
from ..syntax import UNPARSABLE, called_name
from .spellings import respell

_IMPORTS = {"pd": "pandas", "np": "numpy", "plt": "matplotlib.pyplot", "sns": "seaborn"}


class Repaired(NamedTuple):
    code: str
    #: What the user should be told.
    notes: list[str]


def repair(
    code: str, variables: Mapping[str, Any], own: Collection[str], *, sees_values: bool
) -> Repaired:
    """`own` are the variables that the model has made, which it may change."""
    try:
        tree = ast.parse(code)
    except UNPARSABLE:
        return Repaired(code, [])
    original, notes = ast.dump(tree), []
    if sees_values:  # Or the code would tell the model how a value is spelled.
        respell(tree, variables)
    for name, value in variables.items():
        if is_frame(value) and name not in own and (copy := _work_on_a_copy(tree, name, variables)):
            notes.append(f"The model's code would change {name}, so it works on {copy} instead.")
    _add_imports(tree, variables)
    # Unparsing loses comments and layout, so code that needs no repair is left as written.
    if ast.dump(tree) != original:
        code = ast.unparse(ast.fix_missing_locations(tree))
    return Repaired(code, notes)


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


def invents_data(code: str, request: str, variables: Mapping[str, Any]) -> bool:
    """Whether the code makes a table from nothing that the user has loaded or typed."""
    try:
        tree = ast.parse(code)
    except UNPARSABLE:
        return False
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and called_name(node) == "load_dataset":
            return any(map(is_frame, variables.values()))
    assignments = [node for node in ast.walk(tree) if isinstance(node, ast.Assign)]
    literals = {ast.unparse(node.targets[0]): node.value for node in assignments}
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and called_name(node) == "DataFrame" and node.args:
            try:
                table = ast.literal_eval(literals.get(ast.unparse(node.args[0]), node.args[0]))
            except (ValueError, TypeError):
                continue
            if not set(re.findall(r"\d+", repr(table))) <= set(re.findall(r"\d+", request)):
                return True
    return False


def _work_on_a_copy(tree: ast.Module, frame: str, variables: Mapping[str, Any]) -> str:
    """The model drops rows and recodes columns unasked. Returns the copy's name, if one is made."""
    if not any(_changes(node, frame, variables[frame].columns) for node in ast.walk(tree)):
        return ""
    names = (f"{frame}_copy{number if number > 1 else ''}" for number in count(1))
    copy = next(name for name in names if name not in variables)
    for node in ast.walk(tree):
        if isinstance(node, ast.Name) and node.id == frame:
            node.id = copy
    tree.body.insert(0, ast.parse(f"{copy} = {frame}.copy()").body[0])
    return copy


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
