"""Reading a cell's effects from its source, before it runs."""

import ast
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from types import FunctionType
from typing import Any

from ...code.source import parse_cell
from .. import feature_hooks
from . import calls, values
from .databases import Database
from .findings import Findings
from .places import HOLE, Places
from .values import Live, Named

MAX_DEPTH = 4
#: Loops are followed item by item until this many nodes have been visited.
MAX_UNROLLED_NODES = 1000
MAX_FOLLOWED_NODES = 20_000

Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
_FETCHES = re.compile(r"(to_)?(df|pl|arrow.*)|fetch.*")


def scan(code: str, namespace: Mapping[str, Any], places: Places) -> Findings:
    try:
        found = Findings(places, os.getcwd())
    except FileNotFoundError:
        found = Findings(places, places.working)
    # IPython drops the blank lines at the top, and the line numbers must agree with its own.
    if tree := parse_cell(re.sub(r"\A\s*\n", "", code)):
        reader = _Reader(namespace, found)
        for statement in tree.body:
            with suppress(RecursionError, UnicodeError):  # The hook still watches this statement.
                reader.visit(statement)
    return found


class _Reader(ast.NodeVisitor):
    """Goes through the code in the order that it runs. Visiting an expression gives its value."""

    def __init__(self, namespace: Mapping[str, Any], found: Findings) -> None:
        self._namespace = namespace
        self._found = found
        self._names: dict[str, Any] = {}
        self._depth = 0
        self._visited = 0

    def visit(self, node: ast.AST) -> Any:
        self._visited += 1
        if isinstance(node, ast.stmt) and not self._depth and not self._found.is_repeated:
            self._found.line = node.lineno
        return super().visit(node)

    def _look_up(self, name: str) -> Any:
        if name not in self._names:
            self._names[name] = values.look_up(name, self._namespace)
        return self._names[name]

    def _bind(self, target: ast.AST | None, value: Any) -> None:
        if isinstance(target, ast.Name):
            self._names[target.id] = value
        elif isinstance(target, ast.Tuple | ast.List):
            fits = isinstance(value, list) and len(value) == len(target.elts)
            for at, part in enumerate(target.elts):
                self._bind(part, value[at] if fits else None)
        elif isinstance(target, ast.Subscript | ast.Starred):
            self._forget_items(target.value)

    def _forget_items(self, node: ast.AST) -> None:
        if isinstance(node, ast.Name) and isinstance(self._look_up(node.id), list | dict):
            self._names[node.id] = None

    @contextmanager
    def _within(self, flag: str) -> Iterator[None]:
        before = getattr(self._found, flag)
        setattr(self._found, flag, True)
        if flag == "is_repeated":
            self._found.loops.add(self._found.line)
        yield
        setattr(self._found, flag, before)

    def visit_Import(self, node: ast.Import) -> None:
        for alias in node.names:
            first = alias.name.partition(".")[0]
            self._names[alias.asname or first] = Named(alias.name if alias.asname else first)

    def visit_ImportFrom(self, node: ast.ImportFrom) -> None:
        for alias in node.names:
            self._names[alias.asname or alias.name] = Named(f"{node.module}.{alias.name}")

    def visit_Assign(self, node: ast.Assign) -> None:
        value = self.visit(node.value)
        for target in node.targets:
            self._bind(target, value)

    def visit_AnnAssign(self, node: ast.AnnAssign | ast.NamedExpr) -> Any:
        self._bind(node.target, value := node.value and self.visit(node.value))
        return value

    visit_NamedExpr = visit_AnnAssign  # noqa: N815

    def visit_AugAssign(self, node: ast.AugAssign) -> None:
        self._bind(node.target, self.visit(ast.BinOp(node.target, node.op, node.value)))

    def visit_withitem(self, node: ast.withitem) -> None:
        self._bind(node.optional_vars, self.visit(node.context_expr))

    def visit_If(self, node: ast.If) -> None:
        self.visit(node.test)
        before, outcomes = self._names, []
        with self._within("is_conditional"):
            for branch in (node.body, node.orelse):
                self._names = dict(before)
                for statement in branch:
                    self.visit(statement)
                outcomes.append(self._names)
        for name, value in outcomes[0].items():
            other = self._look_up(name)
            differs = isinstance(value, str) and isinstance(other, str) and value != other
            self._names[name] = None if differs else value

    def _loop(self, target: ast.AST, iterable: ast.AST, body: list[Any]) -> None:
        items = self.visit(iterable)
        items = list(items) if isinstance(items, list | dict) and items else [None]
        with self._within("is_repeated"):
            for value in items:
                is_last = self._visited > MAX_UNROLLED_NODES and len(items) > 1
                self._bind(target, None if is_last else value)
                for node in body:
                    self.visit(node)
                if is_last:
                    break

    def visit_For(self, node: ast.For) -> None:
        self._loop(node.target, node.iter, [*node.body, *node.orelse])

    def visit_While(self, node: ast.While) -> None:
        with self._within("is_repeated"):
            self.generic_visit(node)

    def _comprehension(self, node: Any) -> None:
        outer, self._names = self._names, dict(self._names)
        first, *inner = node.generators
        parts = [node.key, node.value] if isinstance(node, ast.DictComp) else [node.elt]
        self._loop(first.target, first.iter, [*first.ifs, *inner, *parts])
        self._names = outer

    visit_ListComp = visit_SetComp = visit_DictComp = visit_GeneratorExp = _comprehension  # noqa: N815

    def visit_comprehension(self, node: ast.comprehension) -> None:
        self.visit(node.iter)
        self._bind(node.target, None)

    def visit_FunctionDef(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> None:
        self._names[node.name] = node

    visit_AsyncFunctionDef = visit_FunctionDef  # noqa: N815

    def visit_ClassDef(self, node: ast.ClassDef) -> None:
        with self._within("is_conditional"):
            for member in node.body:
                self._follow(member, [], {})

    def visit_Lambda(self, node: ast.Lambda) -> ast.Lambda:
        return node

    def visit_Constant(self, node: ast.Constant) -> Any:
        return Live(None) if node.value is None else values.known(node.value)

    def visit_Name(self, node: ast.Name) -> Any:
        return self._look_up(node.id)

    def visit_Attribute(self, node: ast.Attribute) -> Any:
        return values.attribute(self.visit(node.value), node.attr)

    def visit_Subscript(self, node: ast.Subscript) -> Any:
        return values.item(self.visit(node.value), self.visit(node.slice))

    def visit_BinOp(self, node: ast.BinOp) -> Any:
        return values.combined(self.visit(node.left), node.op, self.visit(node.right))

    def visit_JoinedStr(self, node: ast.JoinedStr) -> str:
        return "".join(values.text(self.visit(part)) for part in node.values)

    def visit_FormattedValue(self, node: ast.FormattedValue) -> Any:
        value = self.visit(node.value)
        if node.format_spec:
            return HOLE
        return f"'{values.text(value)}'" if node.conversion == ord("r") else value

    def visit_List(self, node: ast.List | ast.Tuple) -> list[Any]:
        return [self.visit(element) for element in node.elts]

    visit_Tuple = visit_List  # noqa: N815

    def visit_Dict(self, node: ast.Dict) -> dict[str, Any] | None:
        keys = [key and self.visit(key) for key in node.keys]
        items = [self.visit(value) for value in node.values]
        is_plain = all(isinstance(key, str) for key in keys)
        return dict(zip(map(str, keys), items, strict=True)) if is_plain else None

    def visit_Call(self, node: ast.Call) -> Any:
        owner, name = None, ""
        if isinstance(node.func, ast.Attribute):
            owner, name = self.visit(node.func.value), node.func.attr
            function = values.attribute(owner, name)
            if name in ("append", "extend", "insert", "update"):
                self._forget_items(node.func.value)
        else:
            function = self.visit(node.func)
        arguments = [self.visit(argument) for argument in node.args]
        options = {keyword.arg or "": self.visit(keyword.value) for keyword in node.keywords}
        if isinstance(owner, Named) and owner.dotted.endswith("get_ipython.()"):
            return self._magic(name, [*map(values.text, arguments), "", ""])
        for argument in (*arguments, *options.values()):
            self._follow(argument, [], {})  # A function that is handed over will be called.
        self._follow(function, arguments, options)
        if isinstance(function, Named) and function.dotted in ("exec", "eval") and arguments:
            return self._run(values.text(arguments[0]))
        for magic_for in feature_hooks.named("magic_for"):
            if isinstance(function, Named) and arguments and (magic := magic_for(function.dotted)):
                return self._magic("run_cell_magic", [magic, "", values.text(arguments[0])])
        if isinstance(function, Named) and not name:
            owner, name = Named(function.package), function.name
        call = calls.Call(values.package_of(owner), name, owner, arguments, options)
        if database := calls.check_call(call, self._found):
            return database
        if isinstance(owner, str):
            return values.method_result(owner, name, arguments, options)
        if isinstance(owner, dict) and name == "items":
            return [list(pair) for pair in owner.items()]
        if isinstance(owner, Database | Live) and name in ("cursor", "connect", "begin", "execute"):
            return owner
        if call.package == "duckdb" and _FETCHES.fullmatch(name):
            return None
        if isinstance(function, Named):
            return values.function_result(function, arguments, self._found.folder)
        is_relation = call.package == "duckdb" or isinstance(owner, Database)
        return Named("duckdb.()") if is_relation else None

    def _magic(self, method: str, words: list[str]) -> None:
        if method in ("system", "getoutput"):
            words = ["system", *words]
        elif method == "run_cell":
            return self._run(words[0])
        elif method not in ("run_line_magic", "run_cell_magic"):
            return None
        name, line, body = words[:3]
        return self._run(calls.check_magic(name, line, body, self._found, self._look_up))

    def _run(self, code: str | None) -> None:
        if code and self._depth < MAX_DEPTH and (tree := parse_cell(code)):
            self._depth += 1
            self.visit(tree)
            self._depth -= 1

    def _follow(self, function: Any, arguments: list[Any], options: dict[str, Any]) -> None:
        """Goes through a function of this cell or of an earlier one."""
        if self._depth >= MAX_DEPTH or self._visited > MAX_FOLLOWED_NODES:
            return
        if isinstance(function, Live) and type(function.value) is FunctionType:
            function = values.tree_of(function.value)
        if not isinstance(function, Function):
            return
        outer, self._names = self._names, dict(self._names)
        parameters = [one.arg for one in (*function.args.posonlyargs, *function.args.args)]
        defaults = zip(
            parameters[::-1], map(self.visit, function.args.defaults[::-1]), strict=False
        )
        given = dict(defaults) | dict(zip(parameters, arguments, strict=False)) | options
        for parameter in (*parameters, *(one.arg for one in function.args.kwonlyargs)):
            self._names[parameter] = given.get(parameter)
        self._depth += 1
        for node in function.body if isinstance(function.body, list) else [function.body]:
            self.visit(node)
        self._depth -= 1
        self._names = outer
