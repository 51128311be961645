"""Rewriting a cell so that its values pass through a watcher, which hands each back unchanged.

`a.merge(b)` becomes `watch(2, watch(0, a).merge(watch(1, b)))`. The call itself stays in the cell's
own frame, so tracebacks, warnings and DuckDB's look-up of variables are as they would have been.
"""

import ast
from collections.abc import Container
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any, cast

from ...code.source import called_name

#: The watcher's name among the builtins, while a step runs.
WATCHER = "__jupyter_agent_watch__"

_OPERATORS = {
    ast.Eq: "eq",
    ast.NotEq: "ne",
    ast.Lt: "lt",
    ast.LtE: "le",
    ast.Gt: "gt",
    ast.GtE: "ge",
}
# These stand between a value and what is done with it, as in `names.str.contains(...)`.
_ACCESSORS = ("str", "dt", "cat", "loc", "iloc")
# These call the functions that they are given at once, and in this process.
_CALL_AT_ONCE = ("assign", "pipe", "loc.[]", "[]")
_LOOPS = (ast.For, ast.While, ast.ListComp, ast.SetComp, ast.DictComp)
# Code in these may run after the step or in another process, or must keep its exact form.
_LEFT_ALONE = (
    *(ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Lambda, ast.GeneratorExp),
    *(ast.pattern, ast.Delete),
)


@dataclass
class Site:
    """One watched expression. Its operands are other sites, given by number."""

    #: The method, function or operator, or "" for a value that is only an operand.
    name: str = ""
    #: The variable that the expression starts from, and the attribute that it reads.
    variable: str = ""
    attribute: str = ""
    receiver: int | None = None
    #: Each with its keyword: "" for none, and "*" or "**" for what is unpacked.
    arguments: list[tuple[str, int]] = field(default_factory=list)
    #: The operation that it is an operand of.
    parent: int | None = None
    line: int = 0


class Instrumenter(ast.NodeTransformer):
    """Adds to `sites`. Calls of the `functions` are sent to watched copies of them."""

    def __init__(self, sites: list[Site], functions: Container[str], *, repeats: bool) -> None:
        self._sites, self._functions, self._repeats = sites, functions, repeats

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, _LEFT_ALONE):
            return node
        if isinstance(node, ast.AnnAssign):
            node.value = node.value and self.visit(node.value)
            return node
        if isinstance(node, ast.expr) and _is_operation(node):
            return self._outermost(node)
        repeated, self._repeats = self._repeats, self._repeats or isinstance(node, _LOOPS)
        self.generic_visit(node)
        self._repeats = repeated
        return node

    def _outermost(self, node: ast.expr) -> ast.expr:
        if not self._repeats:
            return self._watched(node, None)
        # After its first turns, a loop runs the code as it was written, and at full speed.
        plain, number = deepcopy(node), len(self._sites)
        self._repeats = False
        watched = self._watched(node, None)
        self._repeats = True
        test = ast.Subscript(_of_watcher("turns_left"), ast.Constant(number), ast.Load())
        return ast.copy_location(ast.IfExp(test, watched, plain), node)

    def _watched(self, node: ast.expr, parent: int | None) -> ast.Call:
        number = len(self._sites)
        self._sites.append(
            site := Site(variable=_first_variable(node), parent=parent, line=node.lineno)
        )
        if _is_operation(node):
            self._watch_operands(node, site, number)
            inner = node
        elif isinstance(node, ast.Lambda) and self._sites[parent or 0].name in _CALL_AT_ONCE:
            inner = self._watched_lambda(node)
        else:
            inner = self.visit(node)
        watcher = ast.Name(WATCHER, ast.Load())
        return ast.copy_location(ast.Call(watcher, [ast.Constant(number), inner], []), node)

    def _watch_operands(self, node: ast.expr, site: Site, number: int) -> None:
        def receiver(value: ast.expr, name: str) -> ast.expr:
            if isinstance(value, ast.Attribute) and value.attr in _ACCESSORS:
                value.value = receiver(value.value, f"{value.attr}.{name}")
                return value
            site.name, site.receiver = name, len(self._sites)
            return self._watched(value, number)

        def argument(value: ast.expr, keyword: str = "") -> ast.expr:
            if isinstance(value, ast.Starred):
                value.value = argument(value.value, "*")
                return value
            site.arguments.append((keyword, len(self._sites)))
            watched = self._watched(value, number)
            if site.name == "pipe":
                watched.args[1] = self._redirected(watched.args[1])
            return watched

        match node:
            case ast.Call():
                if isinstance(node.func, ast.Attribute):
                    node.func.value = receiver(node.func.value, node.func.attr)
                else:
                    site.name = called_name(node)
                    node.func = self._redirected(self.visit(node.func))
                node.args = [argument(one) for one in node.args]
                for keyword in node.keywords:
                    keyword.value = argument(keyword.value, keyword.arg or "**")
            case ast.Attribute():
                site.attribute, node.value = node.attr, receiver(node.value, ".")
            case ast.Subscript():
                node.value = receiver(node.value, "[]")
                has_slices = isinstance(node.slice, ast.Slice | ast.Tuple)
                node.slice = self.visit(node.slice) if has_slices else argument(node.slice)
            case ast.Compare():
                node.left = receiver(node.left, _OPERATORS[type(node.ops[0])])
                node.comparators = [argument(node.comparators[0])]
            case ast.BinOp():
                node.left = receiver(node.left, "/" if isinstance(node.op, ast.Div) else "operator")
                node.right = argument(node.right)
            case ast.UnaryOp():
                node.operand = receiver(node.operand, "operator")

    def _redirected(self, function: ast.expr) -> ast.expr:
        if isinstance(function, ast.Name) and function.id in self._functions:
            return ast.copy_location(ast.Call(_of_watcher("copy_of"), [function], []), function)
        return function

    def _watched_lambda(self, node: ast.Lambda) -> ast.expr:
        """It holds on to the watcher, so it still works if something keeps it after the step."""
        node.body = Instrumenter(self._sites, self._functions, repeats=True).visit(node.body)
        holder: Any = ast.parse(f"(lambda {WATCHER}: 0)({WATCHER})", mode="eval").body
        for part in ast.walk(holder):
            ast.copy_location(part, node)
        holder.func.body = node
        return cast(ast.expr, holder)


def _is_operation(node: ast.expr) -> bool:
    match node:
        case ast.Call(ast.Attribute(receiver, method)) if not isinstance(receiver, ast.Name):
            # pandas counts references to warn of chained assignment, so no more may be held.
            return method != "update" and all(one.arg != "inplace" for one in node.keywords)
        case ast.Attribute(ctx=ast.Load()) | ast.Subscript(ctx=ast.Load()):
            return True
        case ast.Compare(ops=[operator]):
            return type(operator) in _OPERATORS
    return isinstance(node, ast.Call | ast.BinOp) or (
        isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Invert)
    )


def _first_variable(node: ast.expr) -> str:
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.id if isinstance(node, ast.Name) else ""


def _of_watcher(attribute: str) -> ast.expr:
    return ast.Attribute(ast.Name(WATCHER, ast.Load()), attribute, ast.Load())
