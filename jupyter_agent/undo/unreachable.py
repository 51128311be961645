"""Changes that no snapshot shows, because a library keeps the state to itself. They are named."""

import ast
import re
from collections.abc import Iterator, Mapping
from types import ModuleType
from typing import Any

from ..data.databases.connections import is_connection
from ..source import parse_cell
from ..syntax import called_name
from .kinds import is_library
from .reading import root_of

_IN_A_CONNECTION = "its settings, its registered tables and its being open can't be saved"
_IN_A_LIBRARY = "a library's setting, which can't be saved"

_CONNECTION_METHOD = re.compile(r"close|dispose|(un)?register\w*|create_function|load_extension")
_SESSION_SQL = re.compile(
    r"(?i)(^|;)\s*((re)?set|use|attach|detach|load|begin|prepare)\s|(^|;)\s*pragma\s+\w+\s*="
)
_SETTER = re.compile(
    r"(re)?set_?[a-z]\w*|register\w*|enable\w*|disable\w*|manual_seed|\w*[cC]onfig\w*"
)
# A snapshot has these libraries' settings and random state.
_SAVED = {"pandas", "numpy", "matplotlib", "seaborn", "sklearn", "polars", "random", "os", "locale"}
_SAVED |= {"warnings", "decimal"}


def unreachable_changes(code: str, variables: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Each with the reason. `variables` are those after the step, which has made its imports."""
    tree = parse_cell(code)
    for node in ast.walk(tree) if tree else ():
        if isinstance(node, ast.Call) and _changes_session(node):
            name = root_of(node)
            if name in variables and _is_connection_or_cursor(variables[name]):
                yield name, _IN_A_CONNECTION
            elif _library_of(variables.get(name)) == "duckdb":
                yield "DuckDB's default connection", _IN_A_CONNECTION
        elif isinstance(node, ast.Expr) and isinstance(call := node.value, ast.Call):
            library = _library_of(variables.get(root_of(call)))
            if library not in ("", "duckdb", *_SAVED) and _SETTER.fullmatch(called_name(call)):
                yield ast.unparse(call.func), _IN_A_LIBRARY
        elif isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store):
            is_saved = re.search(r"\.options\.|getcontext|sys\.path", target := ast.unparse(node))
            if _library_of(variables.get(root_of(node))) and not is_saved and "(" not in target:
                yield target, _IN_A_LIBRARY


def _changes_session(call: ast.Call) -> bool:
    if _CONNECTION_METHOD.fullmatch(called_name(call)):
        return True
    parts = (part for argument in call.args[:1] for part in ast.walk(argument))
    text = next((part.value for part in parts if isinstance(part, ast.Constant)), None)
    is_sql = called_name(call) in ("execute", "executescript", "sql", "query", "exec_driver_sql")
    return is_sql and isinstance(text, str) and bool(_SESSION_SQL.search(text))


def _is_connection_or_cursor(value: object) -> bool:
    return is_connection(value) or type(value).__name__ == "Cursor"


def _library_of(value: object) -> str:
    """The installed package that this module is part of, or "" for anything else."""
    name = vars(value).get("__name__", "") if issubclass(type(value), ModuleType) else ""
    return str(name).partition(".")[0] if name and is_library(name) else ""
