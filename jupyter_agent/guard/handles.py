"""What a step can write to through an object that was opened before it, with no audit event."""

import ast
import io
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from ..agent.effects import Effect
from ..data.values import is_a
from ..source import parse_cell
from .findings import Findings

_WRITING_METHODS = {"write", "writelines", "truncate", "fill", "sort", "put"}


def note_writes(code: str, namespace: Mapping[str, Any], found: Findings) -> None:
    tree = parse_cell(code)
    for node in ast.walk(tree) if tree else ():
        if isinstance(node, ast.Call) and getattr(node.func, "attr", "") == "backup":
            targets = (namespace.get(getattr(one, "id", "")) for one in node.args)
            if any(is_a(target, "sqlite3", "Connection") for target in targets):
                found.add(Effect("sql", "replace a database with a backup"), audited=False)
        for name in _written(node):
            if path := _file_behind(namespace.get(getattr(name, "id", ""))):
                found.write(path, audited=False)


def sqlite_connections(code: str, namespace: Mapping[str, Any]) -> Iterator[Any]:
    """Those that the step names, and those that a module or an object which it names holds."""
    for name in namespace.keys() & re.findall(r"\w+", code):
        reached = [namespace[name]]
        with suppress(AttributeError):
            reached += object.__getattribute__(reached[0], "__dict__").values()
        for one in reached:
            if type(one).__module__ == "sqlite3" and is_a(one, "sqlite3", "Connection", "Cursor"):
                yield getattr(one, "connection", one)


def _written(node: ast.AST) -> list[ast.expr]:
    if isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store):
        return [node.value]
    if isinstance(node, ast.AugAssign):
        return [node.target]
    if isinstance(node, ast.Attribute) and node.attr in _WRITING_METHODS:
        return [node.value]
    if isinstance(node, ast.keyword) and node.arg in ("file", "out"):
        return [node.value]
    return []


def _file_behind(value: Any) -> str:
    if is_a(value, "numpy", "memmap"):
        return str(value.filename or "") if value.mode in ("r+", "w+") else ""
    is_file = type(value) in (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom)
    path = getattr(value, "name", "") if is_file and not value.closed and value.writable() else ""
    return path if isinstance(path, str) else ""
