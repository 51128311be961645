"""Fixing the mistakes that small models make most, in the code that they write."""

import ast
import re
from collections.abc import Collection, Mapping
from itertools import count
from types import ModuleType
from typing import Any, NamedTuple

from ...code.source import UNPARSABLE, called_name, constants_in, find_all
from ...data.values import is_a

_IMPORTS = {"pd": "pandas", "np": "numpy", "plt": "matplotlib.pyplot", "sns": "seaborn"}


class Repaired(NamedTuple):
    code: str
    #: What the user should be told.
    notes: list[str]


def repair(
    code: str,
    variables: Mapping[str, Any],
    own: Collection[str],
    tools: Collection[str] = (),
) -> Repaired:
    """`own` are the variables that the model has made, which it may set anew."""
    try:
        tree = ast.parse(code)
    except UNPARSABLE:
        return Repaired(code, [])
    original, notes = ast.dump(tree), []
    # Told of the user's function, the model may write one of its own under that name.
    tree.body = [s for s in tree.body if not (isinstance(s, ast.FunctionDef) and s.name in tools)]
    for name, value in variables.items():
        is_data = is_a(value, "pandas", "DataFrame", "Series")
        if is_data and (copy := _work_on_a_copy(tree, name, variables, is_own=name in own)):
            notes.append(f"`{name}` was left as it is. The code changed a copy, `{copy}`.")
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
        read: list[ast.AST] = [n for n in nodes if isinstance(getattr(n, "ctx", None), ast.Load)]
        read += [n.target for n in nodes if isinstance(n, ast.AugAssign)]
        unbound += [n for n in read if isinstance(n, ast.Name) and n.id not in bound]
        bound |= {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
        bound |= {n.asname or n.name for n in nodes if isinstance(n, ast.alias)}
    return unbound


def invents_data(code: str, request: str, variables: Mapping[str, Any]) -> bool:
    """Whether the code makes a table from nothing that the user has loaded or typed."""
    try:
        tree = ast.parse(code)
    except UNPARSABLE:
        return False
    calls = {called_name(node) for node in find_all(tree, ast.Call)}
    read = {node.id for node in _unbound_names(tree, ())} & variables.keys()
    has_source = any(name.startswith("read_") for name in calls) or any(
        not isinstance(variables[name], ModuleType) for name in read
    )
    if has_source or not calls & {"DataFrame", "Series", "load_dataset"}:
        return False
    numbers = {str(value) for value in constants_in(tree) if type(value) in (int, float)}
    return not numbers or not numbers <= set(re.findall(r"\d+(?:\.\d+)?", request))


def _work_on_a_copy(
    tree: ast.Module, name: str, variables: Mapping[str, Any], *, is_own: bool
) -> str:
    """Returns the copy's name, if one is needed.

    The model drops rows and recodes columns unasked, and repeats a change when it tries again.
    """
    is_read_first = any(node.id == name for node in _unbound_names(tree, ()))
    aliases = {name}
    for node in ast.walk(tree):
        match node:
            case ast.Assign([ast.Name(target)], ast.Call(ast.Name("load_data"))) if target == name:
                return ""
            case ast.Assign([ast.Name(target)], ast.Name(source)) if source in aliases:
                aliases.add(target)
    columns = getattr(variables[name], "columns", None)
    changed = {_changed_by(node, columns) for node in ast.walk(tree)}
    uses = [node for node in find_all(tree, ast.Name) if node.id == name]
    is_set = any(not isinstance(node.ctx, ast.Load) for node in uses)
    if not (is_set or changed & aliases) or (is_own and not is_read_first):
        return ""
    names = (f"{name}_copy{number if number > 1 else ''}" for number in count(1))
    copy = next(free for free in names if free not in variables)
    for node in uses:
        node.id = copy
    if is_read_first:
        tree.body.insert(0, ast.parse(f"{copy} = {name}.copy()").body[0])
    return copy


def _changed_by(node: ast.AST, columns: Collection[object] | None) -> str:
    """The variable that `node` changes in place, or "". A new column replaces nothing."""
    match node:
        case ast.Subscript(ast.Name(), ast.Constant(key)) if columns is not None:
            if key not in columns:
                return ""
        case ast.Call(func, keywords=keywords):
            is_in_place = any(keyword.arg == "inplace" for keyword in keywords)
            return _root(func) if is_in_place or called_name(node) in ("pop", "update") else ""
    is_written = isinstance(getattr(node, "ctx", None), ast.Store | ast.Del)
    return _root(node) if is_written and not isinstance(node, ast.Name) else ""


def _root(node: ast.AST) -> str:
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return node.id if isinstance(node, ast.Name) else ""
