"""A small model writes `.plot.bar()` well and tool calls badly, so the one becomes the other."""

import ast
import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ..agent.messages import ToolCall

_KINDS = {"bar", "barh", "line", "area", "scatter", "hist", "box", "pie"}
_PASSED_ON = {"kind", "x", "y", "title"}
_LOOKS = {"figsize", "rot", "legend", "xlabel", "ylabel", "grid", "autopct", "marker", "bins"}
_RENAMED = {
    "box": {"column": "y", "by": "x"},
    "hist": {"column": "x", "by": "color"},
    "scatter": {"c": "color"},
}
_FINISHING = {"show", "title", "xlabel", "ylabel", "xticks", "legend", "tight_layout", "grid"}


@dataclass(frozen=True)
class Plot:
    #: The code before it.
    before: str
    call: ToolCall
    #: The plot as the model wrote it, for when the chart tool can't draw it.
    as_written: str


def last_plot(code: str) -> Plot | None:
    """The pandas plot that `code` ends with, if the chart tool can take all that it asks for."""
    try:
        statements = ast.parse(code).body
    except (SyntaxError, ValueError):
        return None
    while statements and _only_finishes(statements[-1]):
        statements.pop()
    if not statements or statements[-1].col_offset:
        return None
    arguments, lines = _arguments(statements[-1]), code.split("\n")
    start = statements[-1].lineno - 1
    before = "\n".join(lines[:start]).strip()
    if arguments is None or "plot" in before.replace("matplotlib.pyplot", "") or "plt." in before:
        return None
    call = ToolCall("", "chart", json.dumps(arguments, ensure_ascii=False))
    return Plot(before, call, "\n".join(lines[start:]))


def as_pandas(arguments: Mapping[str, Any]) -> str:
    """A call of the chart tool, in the model's own way of writing."""
    kind = str(arguments["kind"]).removeprefix("stacked_")
    given = (f"{name}={arguments[name]!r}" for name in ("x", "y", "title") if name in arguments)
    return f"{arguments.get('data')}.plot.{kind}({', '.join(given)})"


def _only_finishes(statement: ast.stmt) -> bool:
    match statement:
        case ast.Expr(ast.Call(func=ast.Attribute(value=ast.Name(id="plt"), attr=name))):
            return name in _FINISHING
    return False


def _arguments(statement: ast.stmt) -> dict[str, object] | None:
    match statement:
        case ast.Expr(ast.Call(func=ast.Attribute(ast.Attribute(data, "plot"), kind), args=[])):
            pass
        case ast.Expr(ast.Call(func=ast.Attribute(data, "plot" | "hist" as method), args=[])):
            kind = "line" if method == "plot" else method
        case _:
            return None
    assert isinstance(statement.value, ast.Call)
    arguments: dict[str, object] = {"data": ast.unparse(data), "kind": kind}
    is_stacked = False
    for keyword in statement.value.keywords:
        value = getattr(keyword.value, "value", None)
        if keyword.arg in _PASSED_ON and isinstance(value, str):
            arguments[keyword.arg] = value
        elif keyword.arg in (spread := _RENAMED.get(kind, {})) and isinstance(value, str):
            arguments[spread[keyword.arg]] = value
        elif keyword.arg == "stacked":
            is_stacked = value is True
        elif keyword.arg not in _LOOKS:
            return None
    if arguments["kind"] not in _KINDS:
        return None
    return arguments | (
        {"kind": "stacked_bar"} if is_stacked and "bar" in str(arguments["kind"]) else {}
    )
